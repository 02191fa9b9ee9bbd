/** Chunks of steps in columnar form: building, validation and deduplication. */
package dev.freshet.schemas.chunk;
