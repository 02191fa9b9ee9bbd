package dev.freshet.cluster;

import dev.freshet.jobs.JobSpec;
import dev.freshet.jobs.LearningJob;
import dev.freshet.schemas.InputException;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import picocli.CommandLine;
import picocli.CommandLine.Mixin;

/** The job jar's entry point, for {@code flink run} and for application mode. */
@CommandLine.Command(name = "flink run freshet-job.jar", sortOptions = false)
public final class JobMain {
  @Mixin private JobArguments job = new JobArguments();

  private JobMain() {}

  public static void main(String[] arguments) throws Exception {
    JobMain main = new JobMain();
    CommandLine parser = new CommandLine(main).setExpandAtFiles(false);
    try {
      parser.parseArgs(arguments);
    } catch (CommandLine.ParameterException e) {
      throw new InputException(
          e.getMessage() + System.lineSeparator() + parser.getUsageMessage(), e);
    }
    StreamExecutionEnvironment flink = StreamExecutionEnvironment.getExecutionEnvironment();
    ClusterJobOptions options = main.job.toOptionsBuilder().build();
    Configuration configuration = options.createFlinkConfiguration(flink.getConfiguration());
    flink.configure(configuration);
    JobSpec spec = options.createJobSpec(main.job.readConfigs(), configuration);
    LearningJob.addTo(flink, spec);
    spec.sendDemonstrations();
    flink.execute();
  }
}
