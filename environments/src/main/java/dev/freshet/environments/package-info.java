/**
 * Environments, and the loops that run them for training and evaluation. Depends only on the client
 * module.
 */
package dev.freshet.environments;
