/** Deduplicates chunks, rejects stale ones, and counts every step. Internal API. */
package dev.freshet.learning.admission;
