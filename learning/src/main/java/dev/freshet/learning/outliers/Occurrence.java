package dev.freshet.learning.outliers;

import dev.freshet.schemas.chunk.Chunk;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;

/**
 * A value that was an outlier on arrival, and its source.
 *
 * @param series the index of the observation leaf, or {@link #REWARD} or {@link #RETURN}
 * @param group the element group within an observation leaf
 * @param episode the episode's label in a recording, or else its index in the actor's session
 * @param step the number of earlier steps in the session
 */
record Occurrence(int series, int group, float value, String actor, String episode, long step) {
  // Persisted in checkpoints.
  static final int REWARD = -1;
  static final int RETURN = -2;

  static Occurrence fromChunk(int series, int group, float value, Chunk chunk, int row) {
    return new Occurrence(
        series,
        group,
        value,
        chunk.origin().actor(),
        chunk.label().orElse(String.valueOf(chunk.episode())),
        chunk.sequence() + Math.min(row, chunk.steps() - 1));
  }

  void writeTo(DataOutput out) throws IOException {
    out.writeInt(series);
    out.writeInt(group);
    out.writeFloat(value);
    out.writeUTF(actor);
    out.writeUTF(episode);
    out.writeLong(step);
  }

  static Occurrence readFrom(DataInput in) throws IOException {
    return new Occurrence(
        in.readInt(), in.readInt(), in.readFloat(), in.readUTF(), in.readUTF(), in.readLong());
  }
}
