/** The deterministic input of an offline run: a recording, or the journal of a live run. */
package dev.freshet.recordings.playback;
