/** Readers and writers of the Avro, CSV and JSON Lines recording formats. */
package dev.freshet.recordings.file;
