/** Loads policies and selects actions in plain Java. Depends only on the schemas module. */
package dev.freshet.policy;
