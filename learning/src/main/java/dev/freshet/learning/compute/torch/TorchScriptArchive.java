package dev.freshet.learning.compute.torch;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * Reads tensor sizes from a TorchScript archive without libtorch, which a process that only
 * validates a config must not load. It interprets the pickle opcodes that {@code torch.jit.save}
 * emits, and executes nothing.
 */
final class TorchScriptArchive {
  private static final int MAX_PICKLE_BYTES = 16 << 20;
  private static final int MAX_NAME_LENGTH = 1024;
  private static final Object IGNORED = new Object();

  private final ByteBuffer pickle;
  private final List<Object> stack = new ArrayList<>();
  private final Deque<Integer> marks = new ArrayDeque<>();
  private final Map<Integer, Object> memo = new HashMap<>();

  private record TensorInfo(long bytes, boolean requiresGradient) {}

  private TorchScriptArchive(byte[] pickle) {
    this.pickle = ByteBuffer.wrap(pickle).order(ByteOrder.LITTLE_ENDIAN);
  }

  /**
   * Returns the size of the tensors that require a gradient and are not in {@code frozenNames}, or
   * empty if {@code file} cannot be interpreted.
   */
  static OptionalLong countTrainedBytes(Path file, List<String> frozenNames) {
    try (ZipFile archive = new ZipFile(file.toFile())) {
      ZipEntry entry =
          archive.stream()
              .filter(candidate -> candidate.getName().matches("[^/]*/data\\.pkl"))
              .findFirst()
              .orElseThrow();
      byte[] pickle = archive.getInputStream(entry).readNBytes(MAX_PICKLE_BYTES);
      return OptionalLong.of(sumBytes(new TorchScriptArchive(pickle).readRoot(), "", frozenNames));
    } catch (IOException | RuntimeException e) {
      // Loading the module reports what is wrong with the file.
      return OptionalLong.empty();
    }
  }

  private static long sumBytes(Object value, String name, List<String> frozenNames) {
    if (value instanceof TensorInfo tensor) {
      return tensor.requiresGradient() && !FrozenParameters.isNamedIn(name, frozenNames)
          ? tensor.bytes()
          : 0;
    }
    if (value instanceof Map<?, ?> attributes && name.length() < MAX_NAME_LENGTH) {
      String prefix = name.isEmpty() ? "" : name + ".";
      return attributes.entrySet().stream()
          .mapToLong(entry -> sumBytes(entry.getValue(), prefix + entry.getKey(), frozenNames))
          .sum();
    }
    return 0;
  }

  private Object readRoot() throws IOException {
    while (true) {
      int opcode = Byte.toUnsignedInt(pickle.get());
      switch (opcode) {
        case '.' -> { // STOP
          return stack.getLast();
        }
        case 0x80 -> pickle.get(); // PROTO
        case '(' -> marks.push(stack.size()); // MARK
        case 'c' -> stack.add(readLine() + "." + readLine()); // GLOBAL
        case 'X' -> stack.add(readString(pickle.getInt())); // BINUNICODE
        case 'K' -> stack.add(Byte.toUnsignedInt(pickle.get())); // BININT1
        case 'M' -> stack.add(Short.toUnsignedInt(pickle.getShort())); // BININT2
        case 'J' -> stack.add(pickle.getInt()); // BININT
        case 0x8a -> stack.add(readString(pickle.get())); // LONG1, whose value is not needed
        case 'G' -> stack.add(pickle.getDouble()); // BINFLOAT
        case 0x88, 0x89 -> stack.add(opcode == 0x88); // NEWTRUE, NEWFALSE
        case 'N', ']', '}' -> stack.add(IGNORED); // NONE, EMPTY_LIST, EMPTY_DICT
        case 'q' -> memo.put(Byte.toUnsignedInt(pickle.get()), stack.getLast()); // BINPUT
        case 'r' -> memo.put(pickle.getInt(), stack.getLast()); // LONG_BINPUT
        case 'h' -> stack.add(memo.get(Byte.toUnsignedInt(pickle.get()))); // BINGET
        case 'j' -> stack.add(memo.get(pickle.getInt())); // LONG_BINGET
        case ')' -> stack.add(List.of()); // EMPTY_TUPLE
        case 0x85, 0x86, 0x87 -> stack.add(popFrom(stack.size() - (opcode - 0x84))); // TUPLE1 to 3
        case 't' -> stack.add(popFrom(marks.pop())); // TUPLE
        case 'e' -> popFrom(marks.pop()); // APPENDS
        case 'u' -> replaceTop(toMap(popFrom(marks.pop()))); // SETITEMS
        case 'b' -> replaceTop(stack.removeLast()); // BUILD: an object is represented by its state
        case 'Q' -> replaceTop(IGNORED); // BINPERSID
        case 'R', 0x81 -> stack.add(evaluateCall(popFrom(stack.size() - 2))); // REDUCE, NEWOBJ
        default -> throw new IOException("unsupported pickle opcode " + opcode);
      }
    }
  }

  /** The arguments of a tensor are its storage, offset, shape, strides and requires_grad. */
  private static Object evaluateCall(List<Object> call) {
    if (call.get(0).equals("torch._utils._rebuild_tensor_v2")
        && call.get(1) instanceof List<?> arguments
        && arguments.get(2) instanceof List<?> shape) {
      return new TensorInfo(
          shape.stream().mapToLong(size -> (Integer) size).reduce(Float.BYTES, Math::multiplyExact),
          arguments.get(4).equals(true));
    }
    return IGNORED;
  }

  private static Map<String, Object> toMap(List<Object> items) {
    Map<String, Object> map = new HashMap<>();
    for (int i = 0; i < items.size(); i += 2) {
      if (items.get(i) instanceof String key) {
        map.put(key, items.get(i + 1));
      }
    }
    return map;
  }

  private void replaceTop(Object value) {
    stack.set(stack.size() - 1, value);
  }

  private List<Object> popFrom(int index) {
    List<Object> tail = stack.subList(index, stack.size());
    List<Object> items = new ArrayList<>(tail);
    tail.clear();
    return items;
  }

  private String readString(int byteCount) {
    ByteBuffer text = pickle.slice(pickle.position(), byteCount);
    pickle.position(pickle.position() + byteCount);
    return UTF_8.decode(text).toString();
  }

  private String readLine() {
    StringBuilder line = new StringBuilder();
    for (byte next = pickle.get(); next != '\n'; next = pickle.get()) {
      line.append((char) next);
    }
    return line.toString();
  }
}
