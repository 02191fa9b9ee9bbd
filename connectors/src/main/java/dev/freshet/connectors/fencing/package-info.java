/** Ownership records that prevent two jobs from publishing the same policy. */
package dev.freshet.connectors.fencing;
