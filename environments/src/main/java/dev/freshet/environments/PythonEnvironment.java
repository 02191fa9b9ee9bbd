package dev.freshet.environments;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import dev.freshet.client.FailureException;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.ColumnPacker;
import dev.freshet.schemas.config.Config;
import java.io.EOFException;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.random.RandomGenerator;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Gymnasium environments in one Python subprocess. As an {@link Environment}, it is the first of
 * them. {@code freshet/simulator.py} defines the protocol.
 */
final class PythonEnvironment implements Environment, VectorEnvironment {
  /** Slightly longer than the time after which the subprocess forces its own exit. */
  private static final long CLOSE_TIMEOUT_SECONDS = 11;

  private static final long KILL_TIMEOUT_SECONDS = 2;

  private static final ObjectReader INFO_READER = new ObjectMapper().readerForMapOf(Double.class);

  private final String name;
  private final Process process;
  private final Spaces spaces;
  private final String envSpaces;
  private int size = 1;
  private boolean isSynchronous;
  private int @Nullable [] allowedActions;
  private OptionalDouble episodeReturn = OptionalDouble.empty();
  private Map<String, ?> episodeInfo = Map.of();

  /** Starts the subprocess. */
  PythonEnvironment(Config.Env env) {
    name = env.name();
    String python = System.getenv().getOrDefault("FRESHET_PYTHON", "python3");
    ProcessBuilder command =
        new ProcessBuilder(
                python, "-m", "freshet.simulator", name, env.arguments(), formatOptions(env))
            .redirectError(ProcessBuilder.Redirect.INHERIT);
    // The launcher sets this property to the Python package bundled with this build.
    Optional.ofNullable(System.getProperty("freshet.python"))
        .ifPresent(directory ->
            command
                .environment()
                .merge(
                    "PYTHONPATH",
                    directory,
                    (existingPath, bundledPath) ->
                        bundledPath + File.pathSeparator + existingPath));
    // With one subprocess per actor, OpenMP thread pools would compete with the learner.
    command.environment().putIfAbsent("OMP_NUM_THREADS", "1");
    command.environment().keySet().removeIf(variable -> variable.startsWith("FRESHET_KAFKA_"));
    try {
      process = command.start();
    } catch (IOException e) {
      throw createStartupError(
          python + " cannot be started; install Python 3.11 or later, or name it in FRESHET_PYTHON",
          e);
    }
    // A pipe read ignores interrupts, so another thread waits for the environment's constructor.
    FutureTask<ByteBuffer> firstReply = new FutureTask<>(this::readReply);
    Thread.ofPlatform().daemon().name("freshet-python-startup").start(firstReply);
    try {
      List<String> lines = new String(firstReply.get().array(), UTF_8).lines().toList();
      spaces = new ObjectMapper().readValue(lines.getFirst(), Spaces.class);
      envSpaces = lines.getLast();
    } catch (IOException | ExecutionException e) {
      close();
      throw createStartupError(String.valueOf(requireNonNullElse(e.getCause(), e).getMessage()), e);
    } catch (InterruptedException e) {
      close();
      Thread.currentThread().interrupt();
      throw new CancellationException("interrupted while starting " + name);
    }
  }

  /** Returns the keyword arguments of {@code create_env}, as a JSON object. */
  private static String formatOptions(Config.Env env) {
    return "{\"wrappers\":%s,\"time_limit\":%s,\"frame_stack\":%s}"
        .formatted(
            env.wrappers().map(items -> "[" + String.join(",", items) + "]").orElse(null),
            env.timeLimit().orElse(null),
            env.frameStack().orElse(null));
  }

  private InputException createStartupError(String reason, Exception cause) {
    // A traceback shows that the name was resolved, so other names are no remedy.
    String hint =
        reason.contains("\n")
            ? ""
            : " (built in are "
                + String.join(", ", Environments.getBuiltInNames())
                + "; a plugin's needs --plugins)";
    return new InputException(
        "Python cannot run " + InputException.quote(name) + ": " + sanitizeLines(reason) + hint,
        cause);
  }

  private static String sanitizeLines(String text) {
    return text.lines()
        .map(InputException::stripControlCharacters)
        .collect(Collectors.joining(System.lineSeparator()));
  }

  /** Returns the JSON description of the environment's Gymnasium spaces. */
  String getEnvSpaces() {
    return envSpaces;
  }

  @Override
  public int @Nullable [] getAllowedActions() {
    return allowedActions;
  }

  @Override
  public OptionalDouble getEpisodeReturn() {
    return episodeReturn;
  }

  @Override
  public Map<String, ?> getEpisodeInfo() {
    return episodeInfo;
  }

  @Override
  public Spaces spaces() {
    return spaces;
  }

  /**
   * Constructs sub-environments until there are {@code envCount}, unless the factory returned a
   * vector environment.
   *
   * @return the number of sub-environments
   */
  int resize(int envCount) {
    ByteBuffer reply = sendRequest(allocateRequest('n', Integer.BYTES).putInt(envCount).array());
    size = reply.getInt();
    isSynchronous = reply.get() != 0;
    return size;
  }

  @Override
  public int size() {
    return size;
  }

  @Override
  public boolean isSynchronous() {
    return isSynchronous;
  }

  @Override
  public float[] reset(RandomGenerator random) {
    return acceptFirstResult(
            sendAdvanceRequest(List.of(), Map.of(0, random.nextInt(Integer.MAX_VALUE))))
        .observation();
  }

  @Override
  public Step step(float[] action) {
    return acceptFirstResult(sendAdvanceRequest(List.of(new IndexedAction(0, action)), Map.of()));
  }

  private Step acceptFirstResult(List<Result> results) {
    Result result = results.stream().filter(item -> item.index() == 0).findFirst().orElseThrow();
    allowedActions = result.allowed();
    episodeReturn = result.episodeReturn();
    episodeInfo = result.episodeInfo();
    return result.step();
  }

  @Override
  public List<Result> advance(
      List<IndexedAction> actions, List<Integer> resetIndices, RandomGenerator random) {
    Map<Integer, Integer> seeds = new LinkedHashMap<>();
    resetIndices.forEach(index -> seeds.put(index, random.nextInt(Integer.MAX_VALUE)));
    return sendAdvanceRequest(actions, seeds);
  }

  private List<Result> sendAdvanceRequest(
      List<IndexedAction> actions, Map<Integer, Integer> seeds) {
    int fieldCount = 2 + 2 * seeds.size() + actions.size() * (1 + spaces.action().width());
    ByteBuffer request =
        allocateRequest('a', fieldCount * Integer.BYTES)
            .putInt(seeds.size())
            .putInt(actions.size());
    seeds.forEach((index, seed) -> request.putInt(index).putInt(seed));
    actions.forEach(action -> request.putInt(action.index()));
    FloatBuffer values = request.asFloatBuffer();
    actions.forEach(action -> values.put(action.values()));
    ByteBuffer reply = sendRequest(request.array());
    List<Result> results = new ArrayList<>(size);
    while (reply.hasRemaining()) {
      results.add(readResult(reply));
    }
    return results;
  }

  private static ByteBuffer allocateRequest(char opcode, int bytes) {
    return ByteBuffer.allocate(1 + bytes).order(ByteOrder.LITTLE_ENDIAN).put((byte) opcode);
  }

  private Result readResult(ByteBuffer reply) {
    int index = reply.getInt();
    boolean isReset = reply.get() != 0;
    double reward = reply.getDouble();
    boolean terminated = reply.get() != 0;
    boolean truncated = reply.get() != 0;
    boolean intervened = reply.get() != 0;
    float[] observation = unpackValue(spaces.observation(), reply);
    float[] executedAction = intervened ? unpackValue(spaces.action(), reply) : null;
    boolean hasEpisodeReturn = reply.get() != 0;
    double rawReturn = reply.getDouble();
    int maskSize = reply.getInt();
    int[] allowed =
        maskSize > 0 ? ActionMask.decodeMask(reply.array(), reply.position(), maskSize) : null;
    reply.position(reply.position() + maskSize);
    return new Result(
        index,
        isReset,
        new Step(observation, reward, terminated, truncated, executedAction),
        allowed,
        hasEpisodeReturn ? OptionalDouble.of(rawReturn) : OptionalDouble.empty(),
        terminated || truncated ? readInfo(reply) : Map.of());
  }

  private static Map<String, Double> readInfo(ByteBuffer reply) {
    byte[] text = new byte[reply.getInt()];
    reply.get(text);
    try {
      return INFO_READER.readValue(text);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static float[] unpackValue(Space space, ByteBuffer leaves) {
    return ColumnPacker.unpackRow(space.columns(""), any -> leaves);
  }

  private ByteBuffer sendRequest(byte[] request) {
    try {
      process.getOutputStream().write(request);
      process.getOutputStream().flush();
      return readReply();
    } catch (IOException e) {
      throw new FailureException(
          "the environment " + name + " failed: " + sanitizeLines(String.valueOf(e.getMessage())),
          e);
    }
  }

  private ByteBuffer readReply() throws IOException {
    ByteBuffer header = readBytes(1 + Integer.BYTES);
    ByteBuffer body = readBytes(header.getInt(1));
    if (header.get(0) != 0) {
      throw new IOException(new String(body.array(), UTF_8));
    }
    return body;
  }

  private ByteBuffer readBytes(int count) throws IOException {
    byte[] bytes = process.getInputStream().readNBytes(count);
    if (bytes.length < count) {
      throw new EOFException("its process has ended");
    }
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  /**
   * The subprocess exits when its standard input closes, which also happens if the JVM is killed.
   * Thread-safe: a call from another thread makes a blocked step fail.
   */
  @Override
  public void close() {
    // List the descendants first: they are reparented when the subprocess exits.
    List<ProcessHandle> descendants = process.descendants().toList();
    // Closing blocks while another thread writes to a full pipe.
    Thread.ofPlatform().daemon().name("freshet-python-shutdown").start(this::closeRequestStream);
    awaitExit(CLOSE_TIMEOUT_SECONDS);
    descendants.forEach(ProcessHandle::destroyForcibly);
    process.destroyForcibly();
    awaitExit(KILL_TIMEOUT_SECONDS);
  }

  private void closeRequestStream() {
    try {
      process.getOutputStream().close();
    } catch (IOException e) {
      // The subprocess has already exited.
    }
  }

  /**
   * Ignores interrupts, because an actor's thread is interrupted before it closes its environments.
   */
  private void awaitExit(long timeoutSeconds) {
    process.onExit().completeOnTimeout(process, timeoutSeconds, TimeUnit.SECONDS).join();
  }
}
