package dev.freshet.recordings.file;

import java.io.Closeable;
import java.io.IOException;

/** Reads a text file row by row into one {@link StepRowParser}. */
interface StepReader extends Closeable {
  /** Reads the next step. Returns false at the end of the file. */
  boolean readNextStep() throws IOException;
}
