package dev.freshet.dashboard.output;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.dashboard.model.DashboardState;
import dev.freshet.schemas.util.Sha256;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.util.Base64;
import java.util.List;
import java.util.Optional;

/**
 * Renders the dashboard as one HTML file, whose content security policy allows only its own script
 * and same-origin requests.
 */
public final class HtmlRenderer {
  private static final String UPLOT_DIRECTORY = "/META-INF/resources/webjars/uplot/1.6.30/";

  private HtmlRenderer() {}

  /**
   * Renders a static report that overlays {@code runs}, each from {@link
   * DashboardState#getRunReport}.
   */
  public static byte[] renderReport(List<? extends JsonNode> runs) throws IOException {
    ObjectNode state = JsonNodeFactory.instance.objectNode();
    state.putArray("runs").addAll(runs);
    return renderHtml(state);
  }

  /** Renders the live dashboard, which polls its state from the server that served it. */
  static byte[] renderLiveDashboard(Optional<URI> flinkUri) throws IOException {
    return renderHtml(
        JsonNodeFactory.instance
            .objectNode()
            .put("live", true)
            .put("flink", flinkUri.map(URI::toString).orElse(null)));
  }

  private static byte[] renderHtml(JsonNode initialState) throws IOException {
    String script =
        String.join(
            "\n",
            "/* " + readResource(UPLOT_DIRECTORY + "LICENSE") + " */",
            readResource(UPLOT_DIRECTORY + "dist/uPlot.iife.min.js"),
            readResource("format.js"),
            readResource("terms.js"),
            readResource("settings.js"),
            readResource("histogram.js"),
            readResource("charts.js"),
            readResource("tables.js"),
            readResource("page.js"));
    byte[] digest = Sha256.createDigest().digest(script.getBytes(UTF_8));
    return readResource("page.html")
        .formatted(
            Base64.getEncoder().encodeToString(digest),
            readResource(UPLOT_DIRECTORY + "dist/uPlot.min.css") + readResource("page.css"),
            // Escape "<" so that no string can close the enclosing script element.
            initialState.toString().replace("<", "\\u003c"),
            script)
        .getBytes(UTF_8);
  }

  /**
   * Reads a resource with LF line endings, because browsers normalize them before hashing a script.
   */
  private static String readResource(String resource) throws IOException {
    try (InputStream in =
        requireNonNull(HtmlRenderer.class.getResourceAsStream(resource), resource)) {
      return new String(in.readAllBytes(), UTF_8).replace("\r\n", "\n");
    }
  }
}
