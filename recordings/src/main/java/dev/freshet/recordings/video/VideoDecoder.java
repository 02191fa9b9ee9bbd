package dev.freshet.recordings.video;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.freshet.schemas.InputException;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * Reads RGB frames by index from MP4 files with a constant frame rate. Consecutive frames of one
 * file share a process, and any other access starts a new one.
 */
public final class VideoDecoder implements Closeable {
  private final int height;
  private final int width;
  private final double framesPerSecond;

  /** Frames arrive as PPM images, whose header shows the size that was decoded. */
  private final byte[] expectedHeader;

  private final byte[] frame;
  private @Nullable FfmpegProcess process;
  private @Nullable Path currentFile;
  private long nextFrameIndex;

  /** Creates a decoder of videos that must have the given size. */
  public VideoDecoder(int height, int width, double framesPerSecond) {
    this.height = height;
    this.width = width;
    this.framesPerSecond = framesPerSecond;
    expectedHeader = ("P6\n" + width + " " + height + "\n255\n").getBytes(US_ASCII);
    frame = new byte[height * width * 3];
  }

  /**
   * Writes a frame to {@code pixels}, by row, column and channel.
   *
   * @throws InputException that does not name the file, if the frame is missing or damaged
   */
  public void readFrame(Path file, long frameIndex, float[] pixels) throws IOException {
    if (process == null || !file.equals(currentFile) || frameIndex != nextFrameIndex) {
      close();
      process = startProcess(file, frameIndex);
      currentFile = file;
    }
    nextFrameIndex = frameIndex + 1;
    InputStream frames = process.getStdout();
    byte[] header = frames.readNBytes(expectedHeader.length);
    if (header.length == expectedHeader.length && !Arrays.equals(header, expectedHeader)) {
      throw new InputException(
          "the video's frames do not have the declared height %d and width %d"
              .formatted(height, width));
    }
    if (frames.readNBytes(frame, 0, frame.length) < frame.length) {
      throw new InputException(
          process
              .awaitFailure()
              .map(failure -> "cannot decode frame " + frameIndex + " of the video: " + failure)
              .orElse("the video ends before its frame " + frameIndex));
    }
    for (int i = 0; i < frame.length; i++) {
      pixels[i] = Byte.toUnsignedInt(frame[i]);
    }
  }

  private FfmpegProcess startProcess(Path file, long frameIndex) throws IOException {
    // Half a frame early, so that rounding of the timestamps cannot skip the frame.
    double seconds = Math.max(0, (frameIndex - 0.5) / framesPerSecond);
    // The fixed demuxer and protocol keep a playlist named .mp4 from opening other files or hosts.
    String inputOptions =
        String.format(
            Locale.ROOT,
            "-protocol_whitelist file -f mp4 -err_detect explode -ss %.6f -i",
            seconds);
    // The exact conversion gives the same pixels on every CPU.
    String outputOptions =
        "-map 0:v:0 -fps_mode passthrough -sws_flags bicubic+accurate_rnd+full_chroma_int+bitexact -pix_fmt rgb24 -c:v ppm -f image2pipe pipe:1";
    return new FfmpegProcess(inputOptions, file, outputOptions);
  }

  @Override
  public void close() throws IOException {
    if (process != null) {
      process.close();
      process = null;
    }
  }
}
