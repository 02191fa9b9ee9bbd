/** The built-in environments: Gymnasium's classic control tasks and a memory task. */
package dev.freshet.environments.classic;
