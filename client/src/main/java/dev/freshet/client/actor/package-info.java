/**
 * The internals of an actor: flow control, deadline monitoring and the subscription to published
 * weights.
 */
package dev.freshet.client.actor;
