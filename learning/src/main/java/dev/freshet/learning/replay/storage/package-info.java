/** Packs steps into pages, on the heap or on disk. Internal API. */
package dev.freshet.learning.replay.storage;
