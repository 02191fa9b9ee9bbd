/** The inference server, which batches clients' observations and runs them on a device. */
package dev.freshet.serving.server;
