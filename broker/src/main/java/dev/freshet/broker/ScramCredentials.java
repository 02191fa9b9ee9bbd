package dev.freshet.broker;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.util.AtomicFileWriter;
import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.admin.ScramCredentialInfo;
import org.apache.kafka.clients.admin.ScramMechanism;
import org.apache.kafka.clients.admin.UserScramCredentialAlteration;
import org.apache.kafka.clients.admin.UserScramCredentialUpsertion;
import org.apache.kafka.common.config.SaslConfigs;
import org.apache.kafka.common.config.SslConfigs;
import org.apache.kafka.common.security.scram.ScramLoginModule;

/**
 * The client properties of the embedded broker's {@link ExternalListener}: a password, and the
 * certificate of the {@link CertificateAuthority} in the same directory. They are generated once
 * for each user, and stored outside any run directory. The broker stores only a salted hash.
 *
 * @param file a Kafka client properties file that only its owner can read
 */
public record ScramCredentials(Path file) {
  private static final String USER = "freshet";
  private static final String PROTOCOL = "SASL_SSL";
  private static final Pattern TLS_PROPERTY =
      Pattern.compile("\\s*(security\\.protocol|ssl\\.truststore\\.(type|certificates))\\b");
  private static final ScramMechanism MECHANISM = ScramMechanism.SCRAM_SHA_256;
  private static final String LOGIN_MODULE = ScramLoginModule.class.getName() + " required";
  private static final Pattern PASSWORD_PATTERN = Pattern.compile("password=\"([^\"\\\\]+)\"");

  /** Returns the credentials in {@code $XDG_CONFIG_HOME/freshet}, or {@code ~/.config/freshet}. */
  public static ScramCredentials inDefaultLocation() {
    String configHome = System.getenv().getOrDefault("XDG_CONFIG_HOME", "");
    return new ScramCredentials(
        (configHome.isEmpty()
                ? Path.of(System.getProperty("user.home"), ".config")
                : Path.of(configHome))
            .resolve("freshet/listen.properties"));
  }

  CertificateAuthority getAuthority() {
    return new CertificateAuthority(file.resolveSibling(CertificateAuthority.FILE_NAME));
  }

  /**
   * Returns a listener that requires TLS and SCRAM authentication, with a certificate from {@link
   * CertificateAuthority#inDefaultLocation}. A {@code port} of 0 selects a free one.
   */
  public static ExternalListener createListener(String host, int port)
      throws IOException, GeneralSecurityException {
    int selectedPort = PortAllocator.resolvePort(host, port);
    ServerCertificate certificate = CertificateAuthority.inDefaultLocation().issueCertificate(host);
    return new ExternalListener(
        host,
        selectedPort,
        PROTOCOL,
        Map.of(
            ExternalListener.PROPERTY_PREFIX + SslConfigs.SSL_KEYSTORE_TYPE_CONFIG,
            "PEM",
            ExternalListener.PROPERTY_PREFIX + SslConfigs.SSL_KEYSTORE_KEY_CONFIG,
            certificate.getPrivateKeyPem(),
            ExternalListener.PROPERTY_PREFIX + SslConfigs.SSL_KEYSTORE_CERTIFICATE_CHAIN_CONFIG,
            certificate.getCertificatePem(),
            ExternalListener.PROPERTY_PREFIX + "sasl.enabled.mechanisms",
            MECHANISM.mechanismName(),
            ExternalListener.PROPERTY_PREFIX
                + MECHANISM.mechanismName().toLowerCase(Locale.ROOT)
                + ".sasl.jaas.config",
            LOGIN_MODULE + ";"));
  }

  /**
   * Sets this password in the broker, replacing any previous one. Creates the file if needed, and
   * makes it trust the current authority.
   */
  public void installInBroker(EmbeddedKafka kafka)
      throws ExecutionException, InterruptedException, IOException, GeneralSecurityException {
    UserScramCredentialAlteration credential =
        new UserScramCredentialUpsertion(
            USER, new ScramCredentialInfo(MECHANISM, 4096), readOrCreatePassword());
    updateTlsProperties();
    try (Admin admin =
        Admin.create(Map.of(AdminClientConfig.BOOTSTRAP_SERVERS_CONFIG, kafka.getAddress()))) {
      admin.alterUserScramCredentials(List.of(credential)).all().get();
    }
  }

  /** Keeps the other lines, so a file that predates TLS or the authority keeps its password. */
  private void updateTlsProperties() throws IOException, GeneralSecurityException {
    List<String> lines = Files.readAllLines(file);
    List<String> tlsLines =
        List.of(
            "security.protocol=" + PROTOCOL,
            "ssl.truststore.type=PEM",
            "ssl.truststore.certificates="
                + ServerCertificate.encodePem(
                    "CERTIFICATE", getAuthority().getCertificate().getEncoded()));
    if (!lines.containsAll(tlsLines)) {
      String updated =
          Stream.concat(
                  lines.stream().filter(line -> !TLS_PROPERTY.matcher(line).lookingAt()),
                  tlsLines.stream())
              .collect(Collectors.joining("\n", "", "\n"));
      AtomicFileWriter.writeBytes(
          file,
          updated.getBytes(UTF_8),
          AtomicFileWriter.Option.OWNER_ONLY,
          AtomicFileWriter.Option.SYNC);
    }
  }

  private String readOrCreatePassword() {
    Properties properties = new Properties();
    try {
      if (!Files.exists(file)) {
        createFile();
      }
      try (Reader reader = Files.newBufferedReader(file)) {
        properties.load(reader);
      }
    } catch (IllegalArgumentException e) {
      throw new InputException(
          file + " is not a valid properties file; delete it to generate a new password", e);
    } catch (IOException e) {
      throw InputException.forFile(file, e);
    }
    Matcher secret =
        PASSWORD_PATTERN.matcher(properties.getProperty(SaslConfigs.SASL_JAAS_CONFIG, ""));
    if (!secret.find()) {
      throw new InputException(
          file + " has no password in sasl.jaas.config; delete it to generate a new password");
    }
    return secret.group(1);
  }

  private void createFile() throws IOException {
    byte[] secret = new byte[24];
    new SecureRandom().nextBytes(secret);
    String properties =
        """
        sasl.mechanism=%s
        sasl.jaas.config=%s username="%s" password="%s";
        """
            .formatted(
                MECHANISM.mechanismName(), LOGIN_MODULE, USER, HexFormat.of().formatHex(secret));
    Files.createDirectories(requireNonNull(file.getParent()));
    AtomicFileWriter.writeBytes(
        file,
        properties.getBytes(UTF_8),
        AtomicFileWriter.Option.OWNER_ONLY,
        AtomicFileWriter.Option.FAIL_IF_EXISTS);
  }
}
