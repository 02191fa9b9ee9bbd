package dev.freshet.recordings.video;

import dev.freshet.schemas.InputException;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;

/** Writes RGB frames to a new MP4 file, which is complete only after {@link #finishFile}. */
public final class VideoEncoder implements Closeable {
  public static final String CODEC = "h264";

  /** Keeps color at full resolution, which small frames need, and allows odd sizes. */
  public static final String PIXEL_FORMAT = "yuv444p";

  private final FfmpegProcess process;
  private final byte[] frame;

  /** Starts the encoder's process. */
  public VideoEncoder(Path file, int height, int width, int framesPerSecond) throws IOException {
    frame = new byte[height * width * 3];
    // Every second frame is a key frame, as in LeRobot, whose training reads frames at random.
    process =
        new FfmpegProcess(
            "-f rawvideo -pix_fmt rgb24 -s "
                + width
                + "x"
                + height
                + " -framerate "
                + framesPerSecond
                + " -i pipe:0 -c:v libx264 -crf 18 -g 2 -bf 0 -pix_fmt "
                + PIXEL_FORMAT
                + " -f mp4",
            file,
            "");
  }

  /** Appends a frame whose {@code pixels} are from 0 to 255, by row, column and channel. */
  public void writeFrame(float[] pixels) throws IOException {
    for (int i = 0; i < frame.length; i++) {
      frame[i] = (byte) pixels[i];
    }
    try {
      process.getStdin().write(frame);
    } catch (IOException e) {
      checkExitCode();
      throw e;
    }
  }

  /** Waits until all frames are in the file. */
  public void finishFile() throws IOException {
    try {
      process.getStdin().close();
    } catch (IOException e) {
      checkExitCode();
      throw e;
    }
    checkExitCode();
  }

  private void checkExitCode() throws IOException {
    String failure = process.awaitFailure().orElse(null);
    if (failure != null) {
      throw new InputException("cannot encode video: " + failure);
    }
  }

  @Override
  public void close() throws IOException {
    process.close();
  }
}
