package dev.freshet.dashboard.output;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import com.sun.net.httpserver.HttpExchange;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;

/**
 * Admits requests that carry a random token. A browser presents it in the query of the first
 * request, and in a cookie after that.
 */
final class TokenAuthenticator {
  private final String token;

  TokenAuthenticator() {
    byte[] secret = new byte[24];
    new SecureRandom().nextBytes(secret);
    token = HexFormat.of().formatHex(secret);
  }

  /** Returns the URL query that carries the token. */
  String getQuery() {
    return "token=" + token;
  }

  /** Returns whether the request carries the token, and sets the cookie if it is in the query. */
  boolean authenticateRequest(HttpExchange exchange) {
    // Cookies are not specific to a port, so each dashboard of a host needs its own name.
    String cookie = "__Host-freshet-" + exchange.getLocalAddress().getPort() + "=" + token;
    if (isEqual(getQuery(), requireNonNullElse(exchange.getRequestURI().getQuery(), ""))) {
      exchange
          .getResponseHeaders()
          .set("Set-Cookie", cookie + "; Path=/; Secure; HttpOnly; SameSite=Strict");
      return true;
    }
    return exchange.getRequestHeaders().getOrDefault("Cookie", List.of()).stream()
        .flatMap(header -> Stream.of(header.split(";")))
        .anyMatch(presented -> isEqual(cookie, presented.strip()));
  }

  /** Compares in constant time. */
  private static boolean isEqual(String expected, String actual) {
    return MessageDigest.isEqual(expected.getBytes(UTF_8), actual.getBytes(UTF_8));
  }
}
