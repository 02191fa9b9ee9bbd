package dev.freshet.runtime.storage;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.client.FailureException;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.cluster.CheckpointFinder;
import dev.freshet.cluster.KafkaClientProvider;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.compute.torch.TorchScriptFile;
import dev.freshet.policy.Policy;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.ConfigFile;
import dev.freshet.schemas.config.Section;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.SortedMap;
import java.util.stream.Stream;

/**
 * The layout of a run directory, and read-only access to it. It needs no lock, so it can be used
 * while a run is active.
 *
 * @param root the directory, which need not exist
 */
public record RunDirectory(Path root) {
  public static final String POLICY_FILE_NAME = "policy.safetensors";
  public static final String MODULE_FILE_NAME = "module.pt";

  static final String KAFKA_DIRECTORY_NAME = "kafka";
  private static final String TRIALS_DIRECTORY_NAME = "trials";

  /** Returns the default output directory of a policy's run, {@code runs/<policy>}. */
  public static RunDirectory getDefault(String policy) {
    return new RunDirectory(Path.of("runs", policy));
  }

  /**
   * Returns the policy file in {@code path} if that is a directory, and otherwise {@code path}
   * itself.
   *
   * @throws FailureException if the file is a run's, and does not match its checksum
   */
  public static Path resolvePolicyFile(Path path) {
    Path file = Files.isDirectory(path) ? path.resolve(POLICY_FILE_NAME) : path;
    findEnclosing(file).ifPresent(directory -> directory.verifyFile(file));
    return file;
  }

  /** Returns the run directory that contains {@code policyFile}, if there is one. */
  public static Optional<RunDirectory> findEnclosing(Path policyFile) {
    // A saved model is two directories below the root of its run.
    return Stream.iterate(policyFile.getParent(), Objects::nonNull, Path::getParent)
        .limit(3)
        .map(RunDirectory::new)
        .filter(directory -> Files.exists(directory.getLockFile()))
        .findFirst();
  }

  public Path getPolicyFile() {
    return root.resolve(POLICY_FILE_NAME);
  }

  /**
   * Returns the run's copy of the config's TorchScript module, which the policy needs for
   * inference.
   */
  public Path getModuleFile() {
    return root.resolve(MODULE_FILE_NAME);
  }

  /** Adds the frozen parameters that {@code policy} omits, from {@link #getModuleFile}. */
  PolicyFile completePolicy(PolicyFile policy) {
    return policy
        .findScriptLayer()
        .map(layer -> new TorchScriptFile(getModuleFile(), layer.sha256()).completePolicy(policy))
        .orElse(policy);
  }

  /** Returns the file of the best evaluated version. */
  public Path getBestPolicyFile() {
    return root.resolve("best.safetensors");
  }

  public Path getSummaryFile() {
    return root.resolve("summary.json");
  }

  public Path getReportFile() {
    return root.resolve("report.html");
  }

  public Path getHistoryFile() {
    return root.resolve("history.json");
  }

  /** Returns the file to which the command line writes its log. The library does not write it. */
  public Path getLogFile() {
    return root.resolve("freshet.log");
  }

  public Path getTensorBoardDirectory() {
    return root.resolve("tensorboard");
  }

  Path getConfigFile() {
    return root.resolve("config.yaml");
  }

  Path getInitialPolicyFile() {
    return root.resolve("initial.safetensors");
  }

  public Path getManifestFile() {
    return root.resolve("source.json");
  }

  /** Returns the file with the trials of a sweep, and their status. */
  public Path getSweepFile() {
    return root.resolve("sweep.json");
  }

  /** Returns whether this directory holds a sweep: the log and the checkpoints of its trials. */
  public boolean isSweep() {
    return Files.exists(getSweepFile()) && hasBeenLocked();
  }

  /** Returns the directory of this sweep's trial {@code name}. */
  public RunDirectory getTrialDirectory(String name) {
    return new RunDirectory(root.resolve(TRIALS_DIRECTORY_NAME).resolve(name));
  }

  /** Returns the directory with this run's log and checkpoints: its sweep's, or else this one. */
  private RunDirectory getJobDirectory() {
    return Optional.ofNullable(root.toAbsolutePath().normalize().getParent())
        .filter(parent -> parent.endsWith(TRIALS_DIRECTORY_NAME))
        .map(Path::getParent)
        .map(RunDirectory::new)
        .filter(RunDirectory::isSweep)
        .orElse(this);
  }

  /** Throws {@link InputException} if this is a sweep or a trial, which only a sweep may change. */
  public void checkOutsideSweep() {
    if (getJobDirectory().isSweep()) {
      throw new InputException(
          this
              + " belongs to a sweep, which only \"freshet sweep\" resumes; choose another --out, with --init TRIAL to continue from a trial's policy");
    }
  }

  /** Returns the file with the path that this directory had when it wrote its address file. */
  Path getOriginFile() {
    return root.resolve("kafka.origin");
  }

  /** Returns whether the address file was copied from a directory that still exists. */
  boolean isCopy() throws IOException {
    if (!Files.exists(getOriginFile())) {
      return false;
    }
    Path origin = Path.of(Files.readString(getOriginFile()));
    return Files.exists(origin) && !Files.isSameFile(origin, root);
  }

  Path getAddressFile() {
    return root.resolve("kafka.address");
  }

  ChecksumFile getChecksumFile() {
    return new ChecksumFile(root.resolve("freshet.checksums"));
  }

  ChecksumFile getLogChecksumFile() {
    return new ChecksumFile(root.resolve("kafka.checksums"));
  }

  /** Returns the name under which {@link #getChecksumFile} lists {@code file}. */
  String toName(Path file) {
    return ChecksumFile.toName(root, file);
  }

  SortedMap<String, FileChecksum> readChecksums() {
    try {
      return getChecksumFile().readEntries();
    } catch (ChecksumFile.CorruptException e) {
      throw new FailureException(
          e.getMessage() + "; delete it to accept the run's files as they are", e);
    } catch (IOException e) {
      throw InputException.forFile(getChecksumFile().path(), e);
    }
  }

  /** Throws {@link FailureException} if {@code file} has a checksum that it does not match. */
  public void verifyFile(Path file) {
    FileChecksum expected = readChecksums().get(toName(file));
    try {
      Optional<String> damage = expected == null ? Optional.empty() : expected.findDamage(file);
      // An active run may have replaced the file meanwhile.
      if (damage.isPresent() && Objects.equals(expected, readChecksums().get(toName(file)))) {
        throw new FailureException(
            damage.get()
                + "; restore it from a backup or, if the change is intended, delete "
                + getChecksumFile().path());
      }
    } catch (IOException e) {
      throw InputException.forFile(file, e);
    }
  }

  /** Returns whether {@code file} exists, or has a checksum and so should exist. */
  private boolean isExpected(Path file) {
    return Files.exists(file) || readChecksums().containsKey(toName(file));
  }

  /** Returns whether a run or import has ever used this directory. */
  boolean hasBeenLocked() {
    return Files.exists(getLockFile()) || getChecksumFile().exists();
  }

  Path getLockFile() {
    return root.resolve("freshet.lock");
  }

  Path getKafkaDirectory() {
    return root.resolve(KAFKA_DIRECTORY_NAME);
  }

  public Path getCheckpointDirectory() {
    return root.resolve("checkpoints");
  }

  public Path getSavedModelDirectory() {
    return root.resolve("saves");
  }

  /**
   * Returns the directory for temporary files, which is emptied when a run starts and deleted when
   * it ends.
   */
  public Path getTemporaryDirectory() {
    return root.resolve("scratch");
  }

  /**
   * Returns whether a job has been started in this directory, or steps have been imported into it.
   */
  public boolean isInitialized() {
    return isExpected(getConfigFile());
  }

  /** Returns whether there is a complete checkpoint, from which the next run would resume. */
  public boolean hasCheckpoint() {
    try {
      return CheckpointFinder.findLatest(getCheckpointDirectory()).isPresent();
    } catch (IOException e) {
      throw InputException.forFile(getCheckpointDirectory(), e);
    }
  }

  /** Returns a checkpoint that was damaged, and whose state the next run must recompute. */
  public Optional<Path> findLostCheckpoint() {
    try {
      return new CheckpointDirectory(getCheckpointDirectory())
          .listLostCheckpoints().stream().findFirst();
    } catch (IOException e) {
      throw InputException.forFile(getCheckpointDirectory(), e);
    }
  }

  /** Returns whether the next run continues a learner, from a checkpoint or by recovering one. */
  public boolean hasLearnerState() {
    RunDirectory job = getJobDirectory();
    return job.hasCheckpoint() || job.findLostCheckpoint().isPresent();
  }

  /** Returns whether this directory has a config that a run wrote, and not a user's own file. */
  public boolean hasRun() {
    return isInitialized() && hasBeenLocked();
  }

  /** Returns whether this directory holds an online run, or steps imported for one. */
  public boolean isOnlineRun() {
    return hasRun() && !isOfflineRun();
  }

  public boolean isOfflineRun() {
    return isExpected(getManifestFile());
  }

  /**
   * Returns whether a run or import in any process, including this one, is using this directory.
   */
  public boolean isLocked() {
    return DirectoryLock.isHeld(getLockFile());
  }

  /** Reads the config with which the run was last started. */
  public LearnerConfig readLearnerConfig() {
    return LearnerConfig.read(readConfigSection(), Config.Catalog.NONE);
  }

  /**
   * Reads the general part of {@link #readLearnerConfig}, which does not need the algorithm's
   * plugin.
   */
  public Config readConfig() {
    return Config.read(readConfigSection(), Config.Catalog.NONE);
  }

  private Section readConfigSection() {
    if (isSweep()) {
      throw new InputException(
          root
              + " holds a sweep; name one of the run directories in "
              + root.resolve(TRIALS_DIRECTORY_NAME));
    }
    if (!isInitialized()) {
      throw new InputException(root + " is not a run directory");
    }
    verifyFile(getConfigFile());
    return ConfigFile.read(getConfigFile(), List.of()).withStoredValues(Map.of());
  }

  /** Reads the bootstrap servers that the run last used. */
  public String readBrokerAddress() {
    return readBrokerAddresses().getFirst();
  }

  /** Reads the bootstrap servers, followed by the external listener's address if there was one. */
  List<String> readBrokerAddresses() {
    try {
      return Files.readAllLines(getAddressFile());
    } catch (IOException e) {
      throw new InputException(root + " is not the directory of a run that has started", e);
    }
  }

  boolean hasEmbeddedLog() {
    return Files.exists(getKafkaDirectory());
  }

  /** Returns the run's topics on the brokers that it last used, which may no longer be running. */
  public Topics resolveTopics(KafkaClientProvider kafkaClients) {
    return new Topics(
        getJobDirectory().hasEmbeddedLog()
            ? KafkaClientFactory.withDefaults(readBrokerAddress())
            : kafkaClients.createClientFactory(readBrokerAddress()),
        readConfig().topics().prefix());
  }

  /**
   * Returns the topics of the active run.
   *
   * @throws FailureException if no run is using this directory
   */
  public Topics resolveLiveTopics(KafkaClientProvider kafkaClients) {
    Topics topics = resolveTopics(kafkaClients);
    if (!isLocked()) {
      throw new FailureException(
          "no run is active in "
              + root
              + (getJobDirectory().isSweep()
                  ? "; run its \"freshet sweep\" again"
                  : "; run \"freshet train\" with this --out")
              + " to resume it");
    }
    return topics;
  }

  /**
   * Returns where the run's records can be read: the embedded broker's segment files, or the
   * external brokers.
   *
   * @param topic the topic that the caller depends on
   * @throws FailureException if the embedded log has lost records of {@code topic}
   */
  public LogReader.Address resolveLogAddress(KafkaClientProvider kafkaClients, String topic) {
    RunDirectory job = getJobDirectory();
    if (!job.hasEmbeddedLog()) {
      return new LogReader.BrokerAddress(kafkaClients.createClientFactory(readBrokerAddress()));
    }
    try {
      EmbeddedLog.verifyDataSegments(job, topic);
    } catch (IOException e) {
      throw InputException.forFile(job.getKafkaDirectory(), e);
    }
    return new LogReader.DirectoryAddress(job.getKafkaDirectory().toString());
  }

  /** Reads the policy file from which the run was initialized, if there was one. */
  public Optional<PolicyFile> readInitialPolicy() {
    verifyFile(getInitialPolicyFile());
    return Optional.of(getInitialPolicyFile()).filter(Files::exists).map(Policy::readFile);
  }

  /**
   * Reads {@code summary.json}. It is empty if the run has not finished, or the file is corrupt.
   */
  public Optional<JsonNode> readSummary() {
    try {
      return Optional.of(new ObjectMapper().readTree(getSummaryFile().toFile()));
    } catch (IOException e) {
      return Optional.empty();
    }
  }

  /** Reads the bytes of the policy file, if the run has finished. */
  public Optional<byte[]> readFinalPolicy() {
    verifyFile(getPolicyFile());
    try {
      return Files.exists(getSummaryFile())
          ? Optional.of(Files.readAllBytes(getPolicyFile()))
          : Optional.empty();
    } catch (IOException e) {
      throw InputException.forFile(getPolicyFile(), e);
    }
  }

  @Override
  public String toString() {
    return root.toString();
  }
}
