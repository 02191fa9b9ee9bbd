package dev.freshet.dashboard.output;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import com.google.protobuf.UnknownFieldSet.Field;
import dev.freshet.dashboard.model.MetricSample;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.zip.CRC32C;

/**
 * Writes metric samples as TensorBoard scalars: {@code Event} protobuf messages in a TFRecord file.
 */
public final class TensorBoardWriter implements AutoCloseable {
  private static final int EVENT_TIME = 1;
  private static final int EVENT_STEP = 2;
  private static final int EVENT_FILE_VERSION = 3;
  private static final int EVENT_SUMMARY = 5;
  private static final int SUMMARY_VALUE = 1;
  private static final int VALUE_TAG = 1;
  private static final int VALUE_NUMBER = 2;

  private static final long FLUSH_INTERVAL_MILLIS = 1_000;

  private final OutputStream out;
  private long lastFlushMillis;

  /** Creates a new event file in {@code directory}. TensorBoard reads the files in name order. */
  public TensorBoardWriter(Path directory) throws IOException {
    long now = System.currentTimeMillis();
    Path file =
        Files.createDirectories(directory).resolve("events.out.tfevents." + now + ".freshet");
    out = new BufferedOutputStream(Files.newOutputStream(file));
    writeEvent(
        createEvent(now)
            .addField(
                EVENT_FILE_VERSION, createBytesField(ByteString.copyFromUtf8("brain.Event:2"))));
  }

  public synchronized void writeSample(MetricSample sample) {
    try {
      writeEvent(createScalarEvent(sample));
      if (Math.abs(sample.position().millis() - lastFlushMillis) >= FLUSH_INTERVAL_MILLIS) {
        lastFlushMillis = sample.position().millis();
        out.flush();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static UnknownFieldSet.Builder createScalarEvent(MetricSample sample) {
    MetricSample.RunPosition position = sample.position();
    int bits = Float.floatToRawIntBits((float) sample.value());
    UnknownFieldSet.Builder value =
        UnknownFieldSet.newBuilder()
            .addField(VALUE_TAG, createBytesField(ByteString.copyFromUtf8(sample.name())))
            .addField(VALUE_NUMBER, Field.newBuilder().addFixed32(bits).build());
    long step = sample.isIndexedByUpdates() ? position.updates() : position.steps();
    return createEvent(position.millis())
        .addField(EVENT_STEP, Field.newBuilder().addVarint(step).build())
        .addField(
            EVENT_SUMMARY,
            createMessageField(
                UnknownFieldSet.newBuilder().addField(SUMMARY_VALUE, createMessageField(value))));
  }

  private static UnknownFieldSet.Builder createEvent(long millis) {
    long bits = Double.doubleToRawLongBits((double) millis / 1000);
    return UnknownFieldSet.newBuilder()
        .addField(EVENT_TIME, Field.newBuilder().addFixed64(bits).build());
  }

  private static Field createMessageField(UnknownFieldSet.Builder fields) {
    return createBytesField(fields.build().toByteString());
  }

  private static Field createBytesField(ByteString content) {
    return Field.newBuilder().addLengthDelimited(content).build();
  }

  private void writeEvent(UnknownFieldSet.Builder event) throws IOException {
    byte[] bytes = event.build().toByteArray();
    writeWithChecksum(allocateLittleEndian(Long.BYTES).putLong(bytes.length).array());
    writeWithChecksum(bytes);
  }

  private void writeWithChecksum(byte[] bytes) throws IOException {
    CRC32C crc = new CRC32C();
    crc.update(bytes);
    int masked = Integer.rotateRight((int) crc.getValue(), 15) + 0xa282ead8;
    out.write(bytes);
    out.write(allocateLittleEndian(Integer.BYTES).putInt(masked).array());
  }

  private static ByteBuffer allocateLittleEndian(int size) {
    return ByteBuffer.allocate(size).order(ByteOrder.LITTLE_ENDIAN);
  }

  @Override
  public synchronized void close() throws IOException {
    out.close();
  }
}
