package dev.freshet.schemas.util;

import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;

/** Creates the SHA-256 digests that identify files and recordings by content. */
public final class Sha256 {
  private Sha256() {}

  public static MessageDigest createDigest() {
    try {
      return MessageDigest.getInstance("SHA-256");
    } catch (NoSuchAlgorithmException e) {
      throw new LinkageError("this JVM lacks the mandatory SHA-256 algorithm", e);
    }
  }
}
