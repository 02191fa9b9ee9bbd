package dev.freshet.benchmarks;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.benchmarks.results.BenchmarkResult;
import dev.freshet.benchmarks.results.PerformancePage;
import dev.freshet.benchmarks.results.ResultRecorder;
import dev.freshet.benchmarks.results.RunMetadata;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PerformancePageTest {
  private static final PerformancePage COMMITTED_PAGE = new PerformancePage(Path.of(".."));

  @Test
  void committedTablesMatchStoredResults() throws IOException {
    assertThat(Files.readString(COMMITTED_PAGE.getFile()))
        .as("docs/performance.md; regenerate it with benchmarks/run --tables-only")
        .isEqualTo(COMMITTED_PAGE.generateText());
  }

  @Test
  void everyBenchmarkHasOneTable() throws IOException {
    assertThat(COMMITTED_PAGE.listBenchmarkNames())
        .containsExactlyInAnyOrderElementsOf(Benchmarks.listNames());
  }

  @Test
  void replacesOnlyBlocksThatHaveResults(@TempDir Path projectRoot) throws IOException {
    PerformancePage page = new PerformancePage(projectRoot);
    Files.createDirectories(page.getFile().getParent());
    Files.writeString(
        page.getFile(),
        """
        <!-- results: start -->
        Retained.
        <!-- end -->
        Method.
        <!-- results: updates:sac updates:bc -->
        Outdated.
        <!-- end -->
        """);
    ResultRecorder recorder =
        new ResultRecorder()
            .recordValue("$1 job", "Rate", "updates/s", 12_345)
            .recordValue("$1 job", "Rate", "updates/s", 900)
            .recordValue("$1 job", "Rate", "updates/s", 1_234.5)
            .recordValue("$1 job", "Cost", "MB", 2)
            .recordValue("peer", "Cost", "s", 0.012345);
    RunMetadata metadata =
        new RunMetadata("a processor", "OpenBLAS", "25", "abc1234", "2027-01-08");
    new BenchmarkResult("updates:sac", metadata, recorder.getMeasurements()).write(projectRoot);

    page.rewriteTables();

    assertThat(page.getFile())
        .content()
        .isEqualTo(
            """
            <!-- results: start -->
            Retained.
            <!-- end -->
            Method.
            <!-- results: updates:sac updates:bc -->

            | What | Rate (updates/s) | Cost |
            | --- | --- | --- |
            | $1 job | 1,230 (900 to 12,300) | 2 MB |
            | peer |  | 0.0123 s |

            Measured on 2027-01-08 at commit abc1234, with JDK 25 on a processor. Matrix products: OpenBLAS.

            <!-- end -->
            """)
        .isEqualTo(page.generateText());
  }
}
