package dev.freshet.recordings.vw;

import java.util.Optional;

/** Assembles the lines of one log into examples. It throws InputException for an invalid line. */
interface ExampleParser {
  /**
   * Takes the next line, and returns the labeled example that it completes. A blank line ends a
   * log.
   */
  Optional<LoggedExample> parseLine(String line);
}
