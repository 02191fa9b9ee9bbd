package dev.freshet.runtime.transfer;

import dev.freshet.recordings.Recording;
import dev.freshet.recordings.RecordingFormat;
import dev.freshet.recordings.lerobot.LeRobotWriter;
import dev.freshet.recordings.transfer.RecordingExporter;
import dev.freshet.runtime.storage.PolicyLocation;
import dev.freshet.runtime.storage.SourceRange;
import dev.freshet.runtime.storage.TransitionSource;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import java.nio.file.Path;
import java.util.function.LongConsumer;

/** Exports a policy's steps from a transitions topic to a recording file or a dataset. */
public final class StepExporter {
  private StepExporter() {}

  /**
   * Writes the valid, deduplicated steps in a range. The file appears atomically, and only on
   * success.
   *
   * @param location supplies the policy's name and spaces
   * @param source the topic to read
   * @param range the part of the topic to read
   * @param file a {@code .csv}, {@code .jsonl}, {@code .avro} or {@code .parquet} file
   * @param overwrite whether an existing {@code file} is replaced ({@code --force})
   * @param progressHandler receives the number of steps written so far
   * @throws InputException if the range has no valid steps of the policy, or the file cannot be
   *     written
   */
  public static RecordingExporter.Result exportToFile(
      PolicyLocation location,
      TransitionSource source,
      SourceRange range,
      Path file,
      boolean overwrite,
      LongConsumer progressHandler) {
    RecordingFormat format = RecordingFormat.fromFileName(file);
    Spaces spaces = location.resolveSpaces();
    Recording recording = source.openRecording(range.toRecordRange());
    return ExportFile.write(
        file,
        overwrite,
        out ->
            requireSteps(
                RecordingExporter.exportSteps(
                    recording,
                    location.resolveSourcePolicy(),
                    spaces,
                    format,
                    out,
                    progressHandler),
                location,
                source,
                range));
  }

  /**
   * Like {@link #exportToFile}, for a LeRobot v3.0 dataset.
   *
   * @param directory a directory that is absent or empty, or a dataset that {@code overwrite}
   *     replaces
   * @param options the frame rate and the task's description
   */
  public static RecordingExporter.Result exportToLeRobot(
      PolicyLocation location,
      TransitionSource source,
      SourceRange range,
      Path directory,
      LeRobotWriter.Options options,
      boolean overwrite,
      LongConsumer progressHandler) {
    Spaces spaces = location.resolveSpaces();
    Recording recording = source.openRecording(range.toRecordRange());
    return ExportDirectory.write(
        directory,
        overwrite,
        root -> {
          try (LeRobotWriter writer = new LeRobotWriter(root, spaces, options)) {
            return requireSteps(
                RecordingExporter.exportSteps(
                    recording, location.resolveSourcePolicy(), spaces, writer, progressHandler),
                location,
                source,
                range);
          }
        });
  }

  private static RecordingExporter.Result requireSteps(
      RecordingExporter.Result result,
      PolicyLocation location,
      TransitionSource source,
      SourceRange range) {
    if (result.steps() == 0) {
      throw new InputException(
          range.describeSource(source.name())
              + " has no valid steps for policy "
              + InputException.quote(location.resolveSourcePolicy())
              + result.describePurgedSteps());
    }
    return result;
  }
}
