package dev.freshet.recordings.parquet;

import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.chunk.ColumnPacker;
import dev.freshet.schemas.wire.ElementType;
import dev.hardwood.AbstractOutputFile;
import dev.hardwood.OutputFile;
import dev.hardwood.metadata.LogicalType;
import dev.hardwood.metadata.PhysicalType;
import dev.hardwood.metadata.RepetitionType;
import dev.hardwood.schema.FileSchema;
import dev.hardwood.writer.Compression;
import dev.hardwood.writer.ListBuilder;
import dev.hardwood.writer.ParquetFileWriter;
import dev.hardwood.writer.StructBuilder;
import dev.hardwood.writer.WriterConfig;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.WritableByteChannel;
import java.util.List;

/** Creates Parquet writers, and maps arrays to columns: a scalar, or a flat list. */
public final class ParquetWriters {
  private static final WriterConfig CONFIG =
      WriterConfig.builder()
          .compression(Compression.snappy())
          .rowGroupBufferTargetBytes(16 << 20)
          .build();

  private ParquetWriters() {}

  /** Creates a writer that runs on the calling thread. Its {@code close} writes the footer. */
  public static ParquetFileWriter createWriter(OutputFile file, FileSchema schema)
      throws IOException {
    return ParquetFileWriter.create(file, schema, ParquetFile.CONTEXT, CONFIG);
  }

  /** Adapts {@code out}, which stays open. */
  static OutputFile wrapStream(OutputStream out) {
    WritableByteChannel channel = Channels.newChannel(out);
    return new AbstractOutputFile("the output stream") {
      @Override
      protected void doWrite(ByteBuffer data) throws IOException {
        while (data.hasRemaining()) {
          channel.write(data);
        }
      }
    };
  }

  /** Declares a required column of {@code type}: a list if {@code isList}, and else a scalar. */
  public static void declareArray(
      FileSchema.StructBuilder parent, String name, ElementType type, boolean isList) {
    RepetitionType required = RepetitionType.REQUIRED;
    PhysicalType physical = type == ElementType.FLOAT32 ? PhysicalType.FLOAT : PhysicalType.INT32;
    LogicalType uint8 = LogicalType.intType(8, false);
    if (type == ElementType.UINT8 && isList) {
      parent.list(name, required, element -> element.primitive(uint8, required));
    } else if (type == ElementType.UINT8) {
      parent.primitive(name, uint8, required);
    } else if (isList) {
      parent.list(name, required, element -> element.primitive(physical, required));
    } else {
      parent.primitive(name, physical, required);
    }
  }

  /** Sets a column from {@link #declareArray} to {@code values}. */
  public static void setArray(
      StructBuilder parent, String name, ElementType type, boolean isList, float[] values) {
    if (isList) {
      parent.setList(name, list -> addElements(list, type, values));
    } else if (type == ElementType.FLOAT32) {
      parent.setFloat(name, values[0]);
    } else {
      parent.setInt(name, (int) values[0]);
    }
  }

  /** Returns row {@code index} of {@code columns} in {@code chunk}, concatenated. */
  public static float[] readRow(Chunk chunk, List<Column> columns, int index) {
    return ColumnPacker.unpackRow(
        columns, column -> chunk.getColumnBuffer(column).position(index * column.getRowBytes()));
  }

  private static void addElements(ListBuilder list, ElementType type, float[] values) {
    if (type == ElementType.FLOAT32) {
      list.addFloats(values);
    } else {
      for (float value : values) {
        list.addInt((int) value);
      }
    }
  }
}
