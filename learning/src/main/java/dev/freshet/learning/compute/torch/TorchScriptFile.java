package dev.freshet.learning.compute.torch;

import ai.djl.Device;
import ai.djl.ndarray.NDManager;
import dev.freshet.learning.compute.Devices;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.util.Sha256;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;

/**
 * The path of a TorchScript file, and its expected SHA-256 digest.
 *
 * @param generator if present, {@code path} holds the weights from which it generates that file
 */
public record TorchScriptFile(Path path, String sha256, Optional<ResNetEncoder> generator) {
  public static final int MAX_BYTES = 512 << 20;

  public TorchScriptFile(Path path, String sha256) {
    this(path, sha256, Optional.empty());
  }

  /** Returns this file with the digest that a policy's {@code layer} expects. */
  public TorchScriptFile forLayer(InputLayer.Script layer) {
    return new TorchScriptFile(path, layer.sha256(), generator);
  }

  public static TorchScriptFile fromPath(Path path) {
    return new TorchScriptFile(path, computeSha256(readBytes(path)));
  }

  /**
   * Returns the file's contents.
   *
   * @throws InputException if the file is missing or its digest differs from {@code sha256}
   */
  public byte[] readVerified() {
    byte[] bytes =
        generator
            .map(encoder -> encoder.generate(path).toArchive())
            .orElseGet(() -> readBytes(path));
    String actualSha256 = computeSha256(bytes);
    if (!actualSha256.equals(sha256)) {
      throw new InputException(
          "%s is not the module that this policy was trained with: sha256=%s, expected %s; use module.pt from the run directory"
              .formatted(path, actualSha256, sha256));
    }
    return bytes;
  }

  /** Returns the size of the parameters that are trained, or the file's size if that is unknown. */
  public long countTrainedBytes(List<String> frozenNames) {
    long fileBytes = path.toFile().length();
    return TorchScriptArchive.countTrainedBytes(path, frozenNames).orElse(fileBytes);
  }

  /**
   * Returns {@code policy} with each {@link Tensor#MODULE_VALUE} replaced by its value in this
   * module.
   */
  public PolicyFile completePolicy(PolicyFile policy) {
    if (policy.isSelfContained()) {
      return policy;
    }
    InputLayer.Script layer = policy.findScriptLayer().orElseThrow();
    try (NDManager manager = Devices.createManager(Device.cpu())) {
      TorchScriptModule module =
          SignalMask.runMasked(() -> new TorchScriptModule(this, layer, manager));
      return policy.resolveModuleValues(module::readParameter);
    }
  }

  static byte[] readBytes(Path path) {
    try {
      long size = Files.size(path);
      if (size > MAX_BYTES) {
        throw new InputException(
            "%s has %d bytes; expected a module of at most %d MiB"
                .formatted(path, size, MAX_BYTES >> 20));
      }
      return Files.readAllBytes(path);
    } catch (IOException e) {
      throw InputException.forFile(path, e);
    }
  }

  public static String computeSha256(byte[] bytes) {
    return HexFormat.of().formatHex(Sha256.createDigest().digest(bytes));
  }
}
