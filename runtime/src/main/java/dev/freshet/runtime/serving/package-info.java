/** Runs an inference server for a policy file or a live job. */
package dev.freshet.runtime.serving;
