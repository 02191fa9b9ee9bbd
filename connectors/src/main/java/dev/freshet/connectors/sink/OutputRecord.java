package dev.freshet.connectors.sink;

import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** An output record of a job. The sinks of {@link KafkaSinks} map its destination to a topic. */
public record OutputRecord(Destination destination, String key, byte[] bytes) {
  /**
   * The stream type. It is a tuple, because the learner and the sink may use different class
   * loaders.
   */
  public static final TypeInformation<Tuple3<String, String, byte[]>> TYPE =
      Types.TUPLE(
          Types.STRING, Types.STRING, PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO);

  /**
   * The topics that a job writes to. The names are persisted in in-flight records; do not change
   * them.
   */
  public enum Destination {
    TRANSITIONS,
    WEIGHTS,
    EVENTS,
    CREDITS,
    JOURNAL,
    PURGES,
    DEAD_LETTERS
  }

  public StreamRecord<Tuple3<String, String, byte[]>> toStreamRecord() {
    return new StreamRecord<>(Tuple3.of(destination.name(), key, bytes));
  }
}
