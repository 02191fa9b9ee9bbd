package dev.freshet.benchmarks.harness;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * One of several processes that run round-robin in 500 ms time slices, with the others suspended.
 * Machine speed drifts more slowly than that, so it affects all of them equally.
 */
public final class TimeSlicedProcess {
  private static final long TIME_SLICE_MILLIS = 500;

  public final Process process;

  /** The start and end of each time slice, in epoch milliseconds. */
  private final List<long[]> timeSlices = new ArrayList<>();

  private TimeSlicedProcess(ProcessBuilder command) throws IOException, InterruptedException {
    long start = System.currentTimeMillis();
    process = command.start();
    runTimeSlice(start);
  }

  /** Starts {@code commands}, and returns when all of them have exited. */
  public static List<TimeSlicedProcess> runRoundRobin(ProcessBuilder... commands)
      throws IOException, InterruptedException {
    List<TimeSlicedProcess> processes = new ArrayList<>();
    for (ProcessBuilder command : commands) {
      processes.add(new TimeSlicedProcess(command));
    }
    while (processes.stream().anyMatch(sliced -> sliced.process.isAlive())) {
      for (TimeSlicedProcess sliced : processes) {
        if (sliced.process.isAlive()) {
          sendSignal(sliced.process, "-CONT");
          sliced.runTimeSlice(System.currentTimeMillis());
        }
      }
    }
    if (processes.stream().anyMatch(sliced -> sliced.process.exitValue() != 0)) {
      throw new IOException("a time-sliced process exited with a nonzero code; see stderr.log");
    }
    return processes;
  }

  private void runTimeSlice(long start) throws IOException, InterruptedException {
    if (!process.waitFor(TIME_SLICE_MILLIS, TimeUnit.MILLISECONDS)) {
      sendSignal(process, "-STOP");
    }
    timeSlices.add(new long[] {start, System.currentTimeMillis()});
  }

  static void sendSignal(Process process, String name) throws IOException, InterruptedException {
    new ProcessBuilder("kill", name, String.valueOf(process.pid())).start().waitFor();
  }

  /** Returns how long the process was scheduled between {@code fromMillis} and {@code toMillis}. */
  public double getRunningSeconds(long fromMillis, long toMillis) {
    return (double)
            timeSlices.stream()
                .mapToLong(slice ->
                    Math.max(0, Math.min(toMillis, slice[1]) - Math.max(fromMillis, slice[0])))
                .sum()
        / 1000;
  }
}
