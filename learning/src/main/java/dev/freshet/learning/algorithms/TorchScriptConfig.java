package dev.freshet.learning.algorithms;

import dev.freshet.learning.compute.torch.ResNetEncoder;
import dev.freshet.learning.compute.torch.TorchScriptFile;
import dev.freshet.learning.compute.torch.TorchScriptSource;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/**
 * The settings under {@code algorithm.network.module}. A resolved config includes the digest and
 * sizes, so it can be read without the file.
 *
 * @param trainedBytes the size of the parameters that are not frozen
 * @param publishesFrozen whether published weights include the frozen parameters
 * @param cacheBytes the size limit of the feature cache
 */
public record TorchScriptConfig(
    TorchScriptFile file,
    long bytes,
    int features,
    List<String> frozen,
    long trainedBytes,
    boolean publishesFrozen,
    long cacheBytes) {
  private static final int DEFAULT_CACHE_MIB = 256;

  /** More than the code and buffers of a module take in its file. */
  private static final int MAX_CODE_BYTES = 1 << 20;

  private static final Setting<String> DIGEST =
      Setting.matching("[0-9a-f]{64}", "a SHA-256 digest");
  private static final Setting<Long> SIZE = Setting.count(0, TorchScriptFile.MAX_BYTES);

  /** What a resolved config records about the module's file. */
  private record FileSummary(String sha256, long bytes, long trainedBytes) {}

  /** Reads the settings of a module whose arguments have {@code inputShapes}. */
  static TorchScriptConfig read(Section section, List<List<Integer>> inputShapes) {
    Optional<ResNetEncoder> builtIn = readBuiltInEncoder(section, inputShapes);
    Path path = section.get("file", Setting.FILE);
    List<String> frozen =
        section.get(
            "frozen",
            Setting.TEXT.list(1024),
            builtIn.isPresent() ? List.of("backbone") : List.of());
    // The job and a run directory replace the weights' path with that of the generated module.
    Optional<ResNetEncoder> generator =
        builtIn.filter(unused -> !section.has("sha256") || !path.toString().endsWith(".pt"));
    FileSummary summary =
        generator.isPresent() && !section.has("trained_bytes")
            ? summarizeSource(section, generator.get().generate(path), frozen)
            : summarizeFile(section, path, frozen);
    return new TorchScriptConfig(
        new TorchScriptFile(path, summary.sha256(), generator),
        summary.bytes(),
        builtIn
            .map(ResNetEncoder::getOutputSize)
            .orElseGet(() -> section.get("features", Setting.integer(1, Space.MAX_WIDTH))),
        frozen,
        summary.trainedBytes(),
        section.getWithPreviousDefault("publish_frozen", Setting.FLAG, false, true),
        (long)
                section.getWithPreviousDefault(
                    "cache_mib", Setting.integer(0, 1 << 20), DEFAULT_CACHE_MIB, 0)
            << 20);
  }

  private static Optional<ResNetEncoder> readBuiltInEncoder(
      Section section, List<List<Integer>> inputShapes) {
    Optional<ResNetEncoder> encoder =
        section
            .find("name", Setting.oneOf(ResNetEncoder.NAMES, ""))
            .map(name ->
                new ResNetEncoder(
                    name,
                    inputShapes,
                    section.get("features", Setting.integer(2, 4096), 64),
                    section.get("grid", Setting.integer(1, 32), 4)));
    if (encoder.isPresent() && !encoder.get().hasImages()) {
      throw section.error("name", "requires an observation with a uint8 image");
    }
    return encoder;
  }

  private static FileSummary summarizeSource(
      Section section, TorchScriptSource source, List<String> frozen) {
    byte[] archive = source.toArchive();
    return new FileSummary(
        section.recordValue(
            "sha256",
            DIGEST,
            section.get("sha256", DIGEST, TorchScriptFile.computeSha256(archive))),
        section.recordValue("bytes", SIZE, section.get("bytes", SIZE, (long) archive.length)),
        section.recordValue("trained_bytes", SIZE, source.countTrainedBytes(frozen)));
  }

  /** Reads the file only for the values that {@code section} lacks. */
  private static FileSummary summarizeFile(Section section, Path path, List<String> frozen) {
    TorchScriptFile file =
        section
            .find("sha256", DIGEST)
            .map(sha256 -> new TorchScriptFile(path, sha256))
            .orElseGet(() -> TorchScriptFile.fromPath(path));
    section.recordValue("sha256", DIGEST, file.sha256());
    long bytes = section.get("bytes", SIZE, path.toFile().length());
    return new FileSummary(
        file.sha256(),
        bytes,
        section.recordValue(
            "trained_bytes",
            SIZE,
            section
                .find("trained_bytes", SIZE)
                .orElseGet(() -> Files.exists(path) ? file.countTrainedBytes(frozen) : bytes)));
  }

  /** Returns the size of the part of the file that publications omit. */
  public long getUnpublishedBytes() {
    return bytes - getPublishedBytes();
  }

  /** Returns whether enough of the module may be frozen for a feature cache to be of use. */
  boolean hasFrozenPart() {
    return !frozen.isEmpty() || trainedBytes == 0 || bytes - trainedBytes > MAX_CODE_BYTES;
  }

  /** Returns an upper bound on the module's share of a publication. */
  long getPublishedBytes() {
    return publishesFrozen ? bytes : trainedBytes;
  }
}
