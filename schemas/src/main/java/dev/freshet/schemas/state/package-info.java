/** Checkpointed state as named, individually versioned sections of bytes. */
package dev.freshet.schemas.state;
