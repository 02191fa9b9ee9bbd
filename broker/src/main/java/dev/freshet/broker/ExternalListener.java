package dev.freshet.broker;

import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.Map;

/**
 * An additional listener of the embedded broker, for clients on other machines.
 *
 * @param host the address to bind
 * @param port the port to bind, or 0 for a free port
 * @param protocol the security protocol, such as {@code SASL_SSL}
 * @param properties additional broker properties; those of this listener start with {@link
 *     #PROPERTY_PREFIX}
 */
public record ExternalListener(
    String host, int port, String protocol, Map<String, String> properties) {
  static final String NAME = "EXTERNAL";
  public static final String PROPERTY_PREFIX = "listener.name.external.";

  /** Returns the host at which clients reach a server that binds {@code host}. */
  public static String resolveAdvertisedHost(String host) throws UnknownHostException {
    return InetAddress.getByName(host).isAnyLocalAddress()
        ? InetAddress.getLocalHost().getHostName()
        : host;
  }
}
