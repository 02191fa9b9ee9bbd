package dev.freshet.learning.compute.torch;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.policy.format.Tensor;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.zip.CRC32;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/**
 * A TorchScript module that Freshet generates. Its archive depends only on these components, so
 * every process computes the same digest.
 *
 * @param submodules the parameters of each submodule of the root class, {@code __torch__.Encoder}
 * @param methods the root class's methods, in the syntax of TorchScript's serialized code
 */
public record TorchScriptSource(
    SequencedMap<String, SequencedMap<String, Tensor>> submodules, String methods) {
  private static final LocalDateTime ENTRY_TIME = LocalDateTime.of(2000, 1, 1, 0, 0);

  /** Returns the size of the parameters that are not in {@code frozenNames}. */
  public long countTrainedBytes(List<String> frozenNames) {
    return submodules.entrySet().stream()
        .flatMapToLong(submodule ->
            submodule.getValue().entrySet().stream()
                .filter(entry ->
                    !FrozenParameters.isNamedIn(
                        submodule.getKey() + "." + entry.getKey(), frozenNames))
                .mapToLong(entry -> (long) Float.BYTES * entry.getValue().values().length))
        .sum();
  }

  /** Returns a file in the format of {@code torch.jit.save}. */
  public byte[] toArchive() {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ZipOutputStream zip = new ZipOutputStream(bytes)) {
      Pickle pickle = new Pickle();
      pickle.beginModule("Encoder");
      submodules.forEach((name, parameters) -> {
        pickle.writeString(name).beginModule(name);
        parameters.forEach((key, tensor) -> pickle.writeString(key).writeTensor(tensor));
        pickle.endModule();
      });
      pickle.endModule();
      writeEntry(zip, "version", "3\n".getBytes(UTF_8));
      writeEntry(zip, "byteorder", "little".getBytes(UTF_8));
      writeEntry(zip, "constants.pkl", new Pickle().writeOpcodes(")").finish());
      writeEntry(zip, "code/__torch__.py", formatCode().getBytes(UTF_8));
      writeEntry(zip, "data.pkl", pickle.finish());
      for (int i = 0; i < pickle.storages.size(); i++) {
        float[] values = pickle.storages.get(i);
        ByteBuffer data =
            ByteBuffer.allocate(values.length * Float.BYTES).order(ByteOrder.LITTLE_ENDIAN);
        data.asFloatBuffer().put(values);
        writeEntry(zip, "data/" + i, data.array());
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return bytes.toByteArray();
  }

  private String formatCode() {
    StringBuilder code = new StringBuilder(formatClass("Encoder", Map.of()));
    submodules.keySet().forEach(name -> code.append("  " + name + " : __torch__." + name + "\n"));
    code.append(methods.indent(2));
    submodules.forEach((name, parameters) -> code.append(formatClass(name, parameters)));
    return code.toString();
  }

  private static String formatClass(String name, Map<String, Tensor> parameters) {
    StringBuilder code = new StringBuilder("class " + name + "(Module):\n  __parameters__ = [");
    parameters.keySet().forEach(key -> code.append('"' + key + "\", "));
    code.append("]\n  __buffers__ = []\n  training : bool\n");
    parameters.keySet().forEach(key -> code.append("  " + key + " : Tensor\n"));
    return code.toString();
  }

  /** Stores {@code data} uncompressed, because the output of Deflate depends on its library. */
  private static void writeEntry(ZipOutputStream zip, String name, byte[] data) throws IOException {
    CRC32 checksum = new CRC32();
    checksum.update(data);
    ZipEntry entry = new ZipEntry("archive/" + name);
    entry.setMethod(ZipEntry.STORED);
    entry.setSize(data.length);
    entry.setCrc(checksum.getValue());
    entry.setTimeLocal(ENTRY_TIME);
    zip.putNextEntry(entry);
    zip.write(data);
  }

  /** Writes pickle protocol 2. {@link TorchScriptArchive} names the opcodes. */
  private static final class Pickle {
    private final ByteArrayOutputStream out = new ByteArrayOutputStream();
    private final List<float[]> storages = new ArrayList<>();

    Pickle() {
      writeOpcodes("\u0080\u0002");
    }

    Pickle writeOpcodes(String opcodes) {
      opcodes.chars().forEach(out::write);
      return this;
    }

    private Pickle writeInt(String opcode, int value) {
      writeOpcodes(opcode);
      out.writeBytes(
          ByteBuffer.allocate(Integer.BYTES).order(ByteOrder.LITTLE_ENDIAN).putInt(value).array());
      return this;
    }

    /** Writes {@code text}, which must be ASCII. */
    Pickle writeString(String text) {
      return writeInt("X", text.length()).writeOpcodes(text);
    }

    void beginModule(String className) {
      writeOpcodes("c__torch__\n" + className + "\n)\u0081}(");
      writeString("training").writeOpcodes("\u0089");
    }

    void endModule() {
      writeOpcodes("ub");
    }

    /** The arguments are the storage, offset, shape, strides, requires_grad and hooks. */
    void writeTensor(Tensor tensor) {
      writeOpcodes("ctorch._utils\n_rebuild_tensor_v2\n((");
      writeString("storage").writeOpcodes("ctorch\nFloatStorage\n");
      writeString(String.valueOf(storages.size())).writeString("cpu");
      writeInt("J", tensor.values().length).writeOpcodes("tQ").writeInt("J", 0).writeOpcodes("(");
      tensor.shape().forEach(size -> writeInt("J", size));
      writeOpcodes("t(");
      int stride = tensor.values().length;
      for (int size : tensor.shape()) {
        stride /= size;
        writeInt("J", stride);
      }
      writeOpcodes("t\u0088ccollections\nOrderedDict\n)RtR");
      storages.add(tensor.values());
    }

    byte[] finish() {
      return writeOpcodes(".").out.toByteArray();
    }
  }
}
