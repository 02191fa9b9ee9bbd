/** Decodes and validates source records, and routes each to the key of its policy. */
package dev.freshet.jobs.routing;
