package dev.freshet.policy.format;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * The safetensors format, restricted to float32: the header length, a JSON header, then the tensor
 * data.
 */
public record Safetensors(Map<String, String> metadata, Map<String, Tensor> tensors) {
  private static final String METADATA = "__metadata__";

  private record Entry(
      String dtype, List<Integer> shape, @JsonProperty("data_offsets") List<Integer> offsets) {}

  byte[] encode() throws IOException {
    ObjectNode header = PolicyJson.MAPPER.createObjectNode();
    header.set(METADATA, PolicyJson.MAPPER.valueToTree(new TreeMap<>(metadata)));
    Map<String, Tensor> sorted = new TreeMap<>(tensors);
    int size = 0;
    for (Map.Entry<String, Tensor> namedTensor : sorted.entrySet()) {
      int end = size + namedTensor.getValue().values().length * Float.BYTES;
      header.set(
          namedTensor.getKey(),
          PolicyJson.MAPPER.valueToTree(
              new Entry("F32", namedTensor.getValue().shape(), List.of(size, end))));
      size = end;
    }
    byte[] json = PolicyJson.MAPPER.writeValueAsBytes(header);
    int padding = -json.length & 7;
    ByteBuffer file =
        ByteBuffer.allocate(Long.BYTES + json.length + padding + size)
            .order(ByteOrder.LITTLE_ENDIAN);
    file.putLong(json.length + padding).put(json).put(" ".repeat(padding).getBytes(UTF_8));
    FloatBuffer floatData = file.asFloatBuffer();
    sorted.values().forEach(tensor -> floatData.put(tensor.values()));
    return file.array();
  }

  /** Returns the float32 tensors of another program's file, and omits those of other types. */
  public static Map<String, Tensor> decodeFloatTensors(byte[] bytes) throws IOException {
    return decode(bytes, /* skipsOtherTypes= */ true).tensors();
  }

  static Safetensors decode(byte[] bytes) throws IOException {
    return decode(bytes, /* skipsOtherTypes= */ false);
  }

  private static Safetensors decode(byte[] bytes, boolean skipsOtherTypes) throws IOException {
    ByteBuffer file = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    long length = bytes.length < Long.BYTES ? -1 : file.getLong();
    if (length < 2 || length > file.remaining()) {
      throw new InputException("it is not safetensors, or it is truncated");
    }
    HeaderObject header =
        HeaderParser.parseObject(new String(bytes, Long.BYTES, (int) length, UTF_8));
    ByteBuffer data = file.position(Long.BYTES + (int) length).slice();
    Map<String, String> metadata = new HashMap<>();
    if (header.hasValue(METADATA)) {
      HeaderObject properties = header.takeObject(METADATA);
      for (String key : properties.listNames()) {
        metadata.put(key, properties.takeString(key));
      }
    }
    Map<String, Tensor> tensors = new HashMap<>();
    long unassignedBytes = data.remaining();
    for (String name : header.listNames()) {
      if (name.equals(METADATA)) {
        continue;
      }
      HeaderObject json = header.takeObject(name);
      Entry entry =
          json.finish(
              new Entry(
                  json.takeString("dtype"), json.takeInts("shape"), json.takeInts("data_offsets")));
      if (entry.offsets().size() != 2) {
        throw new InputException(
            "tensor " + InputException.quote(name) + " must have two data_offsets");
      }
      if (skipsOtherTypes && !"F32".equals(entry.dtype())) {
        continue;
      }
      double count = 1;
      for (int size : entry.shape()) {
        count *= size;
      }
      int start = entry.offsets().get(0);
      int end = entry.offsets().get(1);
      unassignedBytes -= end - start;
      if (!"F32".equals(entry.dtype())
          || start < 0
          || end < start
          || end > data.remaining()
          || unassignedBytes < 0
          || count * Float.BYTES != end - start) {
        throw new InputException(
            "tensor " + InputException.quote(name) + " is truncated or is not float32");
      }
      float[] values = new float[(int) count];
      data.slice(start, end - start).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer().get(values);
      tensors.put(name, new Tensor(entry.shape(), values));
    }
    return new Safetensors(metadata, tensors);
  }
}
