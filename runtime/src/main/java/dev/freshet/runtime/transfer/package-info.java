/** Copies steps between recording files and a policy's run directory or topics. */
package dev.freshet.runtime.transfer;
