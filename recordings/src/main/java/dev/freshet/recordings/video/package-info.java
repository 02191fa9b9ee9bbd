/** Decodes images, and decodes and encodes video through an {@code ffmpeg} process. */
package dev.freshet.recordings.video;
