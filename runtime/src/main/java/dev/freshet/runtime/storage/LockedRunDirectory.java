package dev.freshet.runtime.storage;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.broker.PortAllocator;
import dev.freshet.broker.ScramCredentials;
import dev.freshet.client.FailureException;
import dev.freshet.cluster.CheckpointFinder;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.util.AtomicFileWriter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.commons.io.file.PathUtils;
import org.apache.flink.util.FileUtils;
import org.apache.flink.util.IOUtils;
import org.apache.kafka.common.utils.Utils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Write access to a run directory, which is locked against other runs until this is closed. Every
 * file is written with a checksum, and verified when the directory is next locked.
 */
public final class LockedRunDirectory implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(LockedRunDirectory.class);

  public final RunDirectory files;
  private final DirectoryLock lock;
  private final EmbeddedLog log;
  private final Map<String, String> brokerOverrides;
  private final SortedMap<String, FileChecksum> checksums;
  private final AtomicReference<@Nullable FailureException> logFailure = new AtomicReference<>();
  private volatile @Nullable LogSynchronizer logSynchronizer;
  private volatile Optional<String> externalAddress = Optional.empty();

  /** Locks the directory without accepting data loss, and logs the damage that it repairs. */
  public LockedRunDirectory(RunDirectory files, LearnerConfig config) {
    this(files, config, /* acceptDataLoss= */ false, LOG::warn);
  }

  /**
   * Creates the directory if it is missing, locks it, and verifies its files.
   *
   * @param acceptDataLoss whether to discard the damaged records of the embedded log
   * @param onWarning receives a message for each damaged file from which the run can recover
   * @throws InputException if it is locked, or holds files that a run with {@code config} cannot
   *     use; it is then unchanged
   * @throws FailureException if a file that cannot be recovered is missing or corrupt
   */
  public LockedRunDirectory(
      RunDirectory files,
      LearnerConfig config,
      boolean acceptDataLoss,
      Consumer<String> onWarning) {
    this.files = files;
    new ResumeValidator(files).checkUsable(config);
    log = new EmbeddedLog(files);
    brokerOverrides =
        config.general().maxLogBytes().isPresent() ? LogTrimmer.BROKER_OVERRIDES : Map.of();
    lock = acquireLock();
    try {
      FileUtils.deleteDirectory(files.getTemporaryDirectory().toFile());
      Files.createDirectories(files.getTemporaryDirectory());
      createPrivateDirectory(files.getCheckpointDirectory());
      checksums = new RunVerifier(files, log, acceptDataLoss, onWarning).verifyAndRepair();
      writeChecksums();
      if (files.findLostCheckpoint().isPresent()) {
        // The first check may have found no learner state to be compatible with.
        new ResumeValidator(files).checkUsable(config);
      }
    } catch (IOException e) {
      releaseLock();
      throw InputException.forFile(files.root(), e);
    } catch (RuntimeException e) {
      releaseLock();
      throw e;
    }
  }

  private DirectoryLock acquireLock() {
    try {
      createPrivateDirectory(files.root());
      new DiskSpaceGuard(files.root()).checkFreeSpace();
      return DirectoryLock.tryAcquire(files.getLockFile())
          .orElseThrow(() ->
              new InputException(
                  files + " is in use by another run; stop that run, or choose another --out"));
    } catch (IOException e) {
      throw InputException.forFile(files.root(), e);
    }
  }

  /** Creates {@code directory}, and restricts it to its owner unless it already has files. */
  private static void createPrivateDirectory(Path directory) throws IOException {
    Files.createDirectories(directory);
    if (PathUtils.isEmptyDirectory(directory)) {
      restrictToOwner(directory);
    }
  }

  private static void restrictToOwner(Path directory) {
    try {
      Files.setPosixFilePermissions(directory, PosixFilePermissions.fromString("rwx------"));
    } catch (IOException | UnsupportedOperationException e) {
      LOG.info("cannot restrict {} to its owner: {}", directory, e.toString());
    }
  }

  /**
   * Stores the initial policy of a new run, or checks that it equals the stored one of a resumed
   * run.
   *
   * @param isOptionalOnResume whether an empty {@code initialPolicy} is accepted when one is stored
   * @return the encoded {@code initialPolicy}
   */
  public Optional<byte[]> storeInitialPolicy(
      Optional<PolicyFile> initialPolicy, boolean isOptionalOnResume) throws IOException {
    Optional<byte[]> policyBytes = initialPolicy.map(PolicyFile::encode);
    Path file = files.getInitialPolicyFile();
    if (!files.hasLearnerState()) {
      deleteFile(file);
      if (policyBytes.isPresent()) {
        replaceFile(file, policyBytes.get());
      }
    } else if ((policyBytes.isPresent() || !isOptionalOnResume)
        && !Arrays.equals(
            policyBytes.orElse(null),
            files.readInitialPolicy().map(PolicyFile::encode).orElse(null))) {
      throw new InputException(
          new ResumeValidator(files)
              .describeResumeError(
                  "it began with " + (Files.exists(file) ? "--init " + file : "no --init")));
    }
    return policyBytes;
  }

  /**
   * Starts a broker whose log is in this directory.
   *
   * @param listenAddress the address of an additional, authenticated listener for other machines
   * @param port if empty, the run's previous port if that is free, so that external actors can
   *     reconnect
   */
  public EmbeddedKafka startKafka(Optional<String> listenAddress, Optional<Integer> port)
      throws Exception {
    String host = listenAddress.orElse(EmbeddedKafka.LOOPBACK);
    // On the original's port, a copy would receive the steps that its actors have spooled.
    Optional<Integer> previousPort =
        Files.exists(files.getAddressFile()) && !files.isCopy()
            ? files.readBrokerAddresses().stream().reduce((_, last) -> last).map(Utils::getPort)
            : Optional.empty();
    int selectedPort =
        port.or(() -> previousPort.filter(candidate -> PortAllocator.isFree(host, candidate)))
            .orElse(0);
    boolean isNewLog = !files.hasEmbeddedLog();

    EmbeddedKafka kafka =
        listenAddress.isPresent()
            ? new EmbeddedKafka(
                files.getKafkaDirectory(),
                0,
                Optional.of(ScramCredentials.createListener(host, selectedPort)),
                brokerOverrides)
            : new EmbeddedKafka(
                files.getKafkaDirectory(), selectedPort, Optional.empty(), brokerOverrides);
    externalAddress = kafka.getExternalAddress();
    if (isNewLog) {
      restrictToOwner(files.getKafkaDirectory());
    }
    kafka.setFailureHandler(this::reportLogFailure);
    logSynchronizer = new LogSynchronizer(log, this::reportLogFailure);
    return kafka;
  }

  EmbeddedLog getLog() {
    return log;
  }

  private void reportLogFailure(Exception cause) {
    logFailure.compareAndSet(
        null,
        new FailureException(
            "the embedded broker cannot write its log in "
                + files.getKafkaDirectory()
                + ": "
                + cause.getMessage()
                + "; correct that, and start the run again to resume it",
            cause));
  }

  /** Returns the error with which the embedded broker has failed to write or sync its log. */
  public Optional<FailureException> findLogFailure() {
    return Optional.ofNullable(logFailure.get());
  }

  /**
   * Throws if the run's steps are in an embedded broker's log, which external brokers do not have.
   */
  public void checkExternalBrokersAllowed() {
    if (files.hasEmbeddedLog()) {
      throw new InputException(
          files
              + " has a log of its own, which external brokers cannot continue; omit --kafka, or choose another --out");
    }
  }

  /** Throws if the run has started and its Kafka log is not in this directory. */
  public void checkEmbeddedLogExists() {
    if (files.isInitialized() && !files.hasEmbeddedLog()) {
      throw new FailureException(
          files
              + " has no Kafka log, and last used the brokers at "
              + files.readBrokerAddress()
              + "; name them with --kafka or, if their log is lost, continue with --accept-data-loss");
    }
  }

  /** Deletes {@code summary.json}, whose presence marks a run as finished. */
  public void deleteSummary() throws IOException {
    deleteFile(files.getSummaryFile());
  }

  /**
   * Writes the broker addresses, a copy of the TorchScript module if there is one, and the resolved
   * config.
   */
  public void writeRunMetadata(LearnerConfig config, String bootstrapServers) throws IOException {
    String addresses =
        bootstrapServers + "\n" + externalAddress.map(address -> address + "\n").orElse("");
    replaceFile(files.getAddressFile(), addresses.getBytes(UTF_8));
    replaceFile(files.getOriginFile(), files.root().toRealPath().toString().getBytes(UTF_8));
    LearnerConfig storedConfig = config;
    if (config.getTorchScriptFile().isPresent()) {
      replaceFile(files.getModuleFile(), config.getTorchScriptFile().get().readVerified());
      storedConfig = config.withModuleAt(files.getModuleFile());
    }
    // The config may contain credentials, in env_args.
    writeFile(
        files.getConfigFile(),
        storedConfig.yaml().getBytes(UTF_8),
        AtomicFileWriter.Option.SYNC,
        AtomicFileWriter.Option.OWNER_ONLY);
  }

  public void writeManifest(SourceManifest manifest) throws IOException {
    replaceFile(files.getManifestFile(), manifest.toJson().getBytes(UTF_8));
  }

  /** Writes the self-contained form of a policy from the weights topic. */
  public void writePolicy(Path file, byte[] published) throws IOException {
    replaceFile(
        file, PolicyFile.completeEncoded(published, policy -> files.completePolicy(policy)));
  }

  /** Writes the policy file, and then the summary that marks the run as finished. */
  public void writeResults(byte[] published, JsonNode summary) throws IOException {
    writePolicy(files.getPolicyFile(), published);
    replaceFile(files.getSummaryFile(), (summary.toPrettyString() + "\n").getBytes(UTF_8));
  }

  /** Replaces {@code file}, which must be in this directory, atomically and durably. */
  public void replaceFile(Path file, byte[] bytes) throws IOException {
    writeFile(file, bytes, AtomicFileWriter.Option.SYNC);
  }

  private synchronized void writeFile(Path file, byte[] bytes, AtomicFileWriter.Option... options)
      throws IOException {
    FileChecksum checksum = FileChecksum.computeForBytes(bytes);
    // A file has no checksum while it is replaced, so that a crash does not make it look corrupt.
    if (!checksum.equals(checksums.get(files.toName(file)))) {
      removeChecksum(file);
    }
    AtomicFileWriter.writeBytes(file, files.getTemporaryDirectory(), bytes, options);
    if (checksums.put(files.toName(file), checksum) == null) {
      writeChecksums();
    }
  }

  /** Deletes {@code file}, which must be in this directory, if it exists. */
  public synchronized void deleteFile(Path file) throws IOException {
    removeChecksum(file);
    Files.deleteIfExists(file);
  }

  private void removeChecksum(Path file) throws IOException {
    if (checksums.remove(files.toName(file)) != null) {
      writeChecksums();
    }
  }

  private void writeChecksums() throws IOException {
    files.getChecksumFile().writeEntries(checksums, files.getTemporaryDirectory());
  }

  /** Records the files that the job writes: its saved models, and its latest checkpoint. */
  private void recordJobFiles() throws IOException {
    List<Path> jobFiles = new ArrayList<>();
    CheckpointFinder.findLatest(files.getCheckpointDirectory())
        .ifPresent(checkpoint -> jobFiles.add(new StoredCheckpoint(checkpoint).getMetadataFile()));
    if (Files.exists(files.getSavedModelDirectory())) {
      try (Stream<Path> savedModels = Files.walk(files.getSavedModelDirectory())) {
        savedModels.filter(file -> file.toString().endsWith(".safetensors")).forEach(jobFiles::add);
      }
    }
    for (Path file : jobFiles) {
      checksums.put(files.toName(file), FileChecksum.computeForFile(file));
    }
    writeChecksums();
  }

  /** Syncs the log and unlocks the directory. Call after the job and the broker have stopped. */
  @Override
  public synchronized void close() throws IOException {
    try (LogSynchronizer _ = logSynchronizer) {
      recordJobFiles();
    } finally {
      releaseLock();
    }
  }

  private void releaseLock() {
    FileUtils.deleteDirectoryQuietly(files.getTemporaryDirectory().toFile());
    IOUtils.closeQuietly(lock);
  }
}
