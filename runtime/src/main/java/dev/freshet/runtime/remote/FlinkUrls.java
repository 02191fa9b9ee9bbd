package dev.freshet.runtime.remote;

import dev.freshet.schemas.InputException;
import java.net.URI;
import java.net.URISyntaxException;

/** Parses the address of a Flink cluster's REST endpoint. */
public final class FlinkUrls {
  private static final String EXPECTED_FORMAT =
      "--flink must be a URL such as http://HOST:8081, with no user name or password";

  private FlinkUrls() {}

  /**
   * Parses {@code url}, whose scheme defaults to http. An error omits the value, which may hold a
   * password.
   */
  public static URI parseUrl(String url) {
    URI uri;
    try {
      uri = new URI(url.contains("://") ? url : "http://" + url).parseServerAuthority();
    } catch (URISyntaxException _) {
      throw new InputException(EXPECTED_FORMAT);
    }
    if (uri.getHost() == null
        || uri.getUserInfo() != null
        || !String.valueOf(uri.getScheme()).matches("https?")) {
      throw new InputException(EXPECTED_FORMAT);
    }
    return uri;
  }
}
