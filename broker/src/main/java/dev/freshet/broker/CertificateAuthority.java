package dev.freshet.broker;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.util.AtomicFileWriter;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.UnknownHostException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * A user's private certificate authority, which is generated on first use. A client that trusts it
 * can verify each server of that user, even after the machine's addresses have changed. The JDK has
 * no API that signs a certificate, so this runs its {@code keytool}.
 *
 * @param file a PKCS #12 key store that only its owner can read
 */
public record CertificateAuthority(Path file) {
  static final String FILE_NAME = "listen-authority.p12";

  // Persisted in the key store. The format requires a password; file permissions protect the key.
  private static final String AUTHORITY_ALIAS = "authority";
  private static final String STORE_PASSWORD = "freshet";

  private static final String SERVER_ALIAS = "server";
  private static final Pattern DNS_NAME =
      Pattern.compile("(?i)[a-z\\d][a-z\\d-]*(\\.[a-z\\d][a-z\\d-]*)*");

  /** Returns the authority in the directory of {@link ScramCredentials#inDefaultLocation}. */
  public static CertificateAuthority inDefaultLocation() {
    return ScramCredentials.inDefaultLocation().getAuthority();
  }

  /** Returns the certificate that clients must trust. */
  public Certificate getCertificate() throws IOException, GeneralSecurityException {
    return loadKeyStore(readOrCreateKeyStore()).getCertificate(AUTHORITY_ALIAS);
  }

  /**
   * Issues a certificate for {@code host}, and for this machine's own names and addresses. The new
   * private key is not stored.
   *
   * @param host the host name or address that the server binds
   */
  public ServerCertificate issueCertificate(String host)
      throws IOException, GeneralSecurityException {
    // Apple's clients reject a server certificate that is valid for more than 825 days.
    byte[] keyStore =
        generateKeyPair(
            Optional.of(readOrCreateKeyStore()),
            List.of(
                "-alias",
                SERVER_ALIAS,
                "-signer",
                AUTHORITY_ALIAS,
                "-dname",
                "CN=Freshet server",
                "-validity",
                "800",
                "-ext",
                "ExtendedKeyUsage=serverAuth",
                "-ext",
                "SubjectAlternativeName=" + formatAlternativeNames(host)));
    return new ServerCertificate(
        (KeyStore.PrivateKeyEntry)
            loadKeyStore(keyStore)
                .getEntry(
                    SERVER_ALIAS, new KeyStore.PasswordProtection(STORE_PASSWORD.toCharArray())));
  }

  private byte[] readOrCreateKeyStore() throws IOException, GeneralSecurityException {
    if (!Files.exists(file)) {
      byte[] keyStore =
          generateKeyPair(
              Optional.empty(),
              List.of(
                  "-alias", AUTHORITY_ALIAS,
                  "-dname", "CN=Freshet authority",
                  "-validity", "36500",
                  "-ext", "BasicConstraints:critical=ca:true",
                  "-ext", "KeyUsage:critical=keyCertSign"));
      Files.createDirectories(requireNonNull(file.getParent()));
      try {
        AtomicFileWriter.writeBytes(
            file,
            keyStore,
            AtomicFileWriter.Option.OWNER_ONLY,
            AtomicFileWriter.Option.SYNC,
            AtomicFileWriter.Option.FAIL_IF_EXISTS);
      } catch (FileAlreadyExistsException e) {
        // Another process created the authority meanwhile, and both use that one.
      }
    }
    byte[] keyStore = Files.readAllBytes(file);
    loadKeyStore(keyStore);
    return keyStore;
  }

  private KeyStore loadKeyStore(byte[] bytes) throws GeneralSecurityException {
    KeyStore store = KeyStore.getInstance("PKCS12");
    try {
      store.load(new ByteArrayInputStream(bytes), STORE_PASSWORD.toCharArray());
    } catch (IOException e) {
      throw new InputException(
          file + " is not a valid key store; delete it to generate a new one", e);
    }
    return store;
  }

  /** Returns a copy of {@code keyStore}, or a new key store, with one more key pair. */
  private static byte[] generateKeyPair(Optional<byte[]> keyStore, List<String> options)
      throws IOException {
    // Only its owner can read a temporary directory.
    Path directory = Files.createTempDirectory("freshet-keytool");
    Path copy = directory.resolve(FILE_NAME);
    try {
      if (keyStore.isPresent()) {
        Files.write(copy, keyStore.get());
      }
      List<String> command =
          new ArrayList<>(
              List.of(
                  Path.of(System.getProperty("java.home"), "bin", "keytool").toString(),
                  "-genkeypair",
                  "-keyalg",
                  "EC",
                  "-groupname",
                  "secp256r1",
                  // A client's clock may be behind.
                  "-startdate",
                  "-7d",
                  "-keystore",
                  copy.toString(),
                  "-storepass",
                  STORE_PASSWORD));
      command.addAll(options);
      Process keytool = new ProcessBuilder(command).redirectErrorStream(true).start();
      keytool.getOutputStream().close();
      String output = new String(keytool.getInputStream().readAllBytes(), UTF_8);
      if (keytool.waitFor() != 0) {
        throw new IOException("keytool cannot generate a TLS certificate: " + output.strip());
      }
      return Files.readAllBytes(copy);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("interrupted while keytool was running");
    } finally {
      Files.deleteIfExists(copy);
      Files.delete(directory);
    }
  }

  private static String formatAlternativeNames(String host) throws IOException {
    Set<String> hostNames = new TreeSet<>(List.of("localhost", host));
    try {
      InetAddress localHost = InetAddress.getLocalHost();
      hostNames.addAll(List.of(localHost.getHostName(), localHost.getCanonicalHostName()));
    } catch (UnknownHostException e) {
      // The machine's name does not resolve, so clients must use an address.
    }
    List<InetAddress> addresses = new ArrayList<>(List.of(InetAddress.getAllByName(host)));
    NetworkInterface.networkInterfaces()
        .flatMap(NetworkInterface::inetAddresses)
        .forEach(addresses::add);

    Set<String> names =
        addresses.stream()
            .map(address -> "ip:" + address.getHostAddress().replaceFirst("%.*", ""))
            .collect(Collectors.toCollection(TreeSet::new));
    hostNames.stream()
        .filter(name -> DNS_NAME.matcher(name).matches() && !names.contains("ip:" + name))
        .forEach(name -> names.add("dns:" + name));
    return String.join(",", names);
  }
}
