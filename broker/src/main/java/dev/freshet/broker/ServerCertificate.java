package dev.freshet.broker;

import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.MessageDigest;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.util.Base64;
import java.util.HexFormat;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;

/** A TLS server's private key and certificate, from a {@link CertificateAuthority}. */
public final class ServerCertificate {
  private final PrivateKey privateKey;
  private final Certificate certificate;

  ServerCertificate(KeyStore.PrivateKeyEntry entry) {
    privateKey = entry.getPrivateKey();
    certificate = entry.getCertificate();
  }

  /** Returns the certificate's SHA-256 fingerprint, as browsers show it. */
  public String getFingerprint() throws GeneralSecurityException {
    return HexFormat.of()
        .formatHex(MessageDigest.getInstance("SHA-256").digest(certificate.getEncoded()));
  }

  /** Returns a context for a server that presents this certificate. */
  public SSLContext createSslContext() throws GeneralSecurityException, IOException {
    char[] password = {};
    KeyStore store = KeyStore.getInstance("PKCS12");
    store.load(null, null);
    store.setKeyEntry("server", privateKey, password, new Certificate[] {certificate});
    KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
    keys.init(store, password);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(keys.getKeyManagers(), null, null);
    return context;
  }

  String getPrivateKeyPem() {
    return encodePem("PRIVATE KEY", privateKey.getEncoded());
  }

  String getCertificatePem() throws GeneralSecurityException {
    return encodePem("CERTIFICATE", certificate.getEncoded());
  }

  /** Encodes on a single line, which Kafka and the Python client accept in a properties file. */
  static String encodePem(String label, byte[] der) {
    return "-----BEGIN %s----- %s -----END %s-----"
        .formatted(label, Base64.getEncoder().encodeToString(der), label);
  }
}
