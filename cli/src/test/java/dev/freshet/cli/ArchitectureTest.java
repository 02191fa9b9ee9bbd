package dev.freshet.cli;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;

import com.tngtech.archunit.base.DescribedPredicate;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import com.tngtech.archunit.lang.syntax.ArchRuleDefinition;
import java.time.Clock;
import java.time.Instant;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ArchitectureTest {
  private static final JavaClasses MAIN =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          // testkit puts learning's test jar on the class path.
          .withImportOption(location -> !location.contains("-tests.jar"))
          .importPackages("dev.freshet");

  @ParameterizedTest(name = "{0}")
  @CsvSource(
      textBlock =
          """
          schemas,      '',                                       org.apache.avro org.snakeyaml org.apache.commons
          policy,       schemas,                                  ''
          learning,     schemas policy,                           ai.djl org.bytedeco com.sun.jna com.sun.management jdk.incubator.vector
          client,       schemas policy,                           org.apache.kafka org.slf4j org.apache.avro
          environments, schemas policy client,                    org.apache.commons.rng
          serving,      schemas policy client learning,           io.grpc io.prometheus org.slf4j javax.net com.sun.net.httpserver
          recordings,   schemas client,                           org.apache.kafka org.apache.avro de.siegmar.fastcsv org.apache.commons.io io.jhdf dev.hardwood javax.imageio
          connectors,   schemas client recordings,                org.apache.kafka org.apache.flink
          jobs,         schemas policy learning client recordings connectors, org.apache.flink org.slf4j javax.management com.carrotsearch org.apache.commons.codec
          dashboard,    schemas client recordings,                org.apache.kafka org.apache.avro org.slf4j com.google.protobuf com.sun.net.httpserver javax.net
          cluster,      schemas policy learning client connectors jobs environments, org.apache.flink picocli
          broker,       schemas,                                  org.apache.kafka kafka scala javax.net
          runtime,      schemas policy learning client recordings connectors jobs environments serving dashboard cluster broker, org.apache.flink org.apache.kafka org.apache.commons org.slf4j javax.net
          """)
  void moduleDependsOnlyOnAllowedPackages(String module, String modules, String libraries) {
    Stream<String> allowedModules =
        Stream.of((module + " " + modules).split(" ")).map(name -> "dev.freshet." + name);
    Stream<String> allowedLibraries =
        Stream.of(("java org.jspecify com.fasterxml.jackson " + libraries).split(" "));
    classes()
        .that()
        .resideInAPackage("dev.freshet." + module + "..")
        .should()
        .onlyDependOnClassesThat()
        .resideInAnyPackage(
            Stream.concat(
                    Stream.of(""),
                    Stream.concat(allowedModules, allowedLibraries).map(name -> name + ".."))
                .toArray(String[]::new))
        .check(MAIN);
  }

  @Test
  void runtimeNeitherPrintsNorExits() {
    ArchRuleDefinition.noClasses()
        .that()
        .resideInAPackage("dev.freshet.runtime..")
        .should()
        .accessField(System.class, "out")
        .orShould()
        .accessField(System.class, "err")
        .orShould()
        .callMethod(System.class, "exit", int.class)
        .check(MAIN);
  }

  @Test
  void jobsReadTimeOnlyFromInjectedClock() {
    ArchRuleDefinition.noClasses()
        .that()
        .resideInAPackage("dev.freshet.jobs..")
        .should()
        .callMethod(System.class, "nanoTime")
        .orShould()
        .callMethod(System.class, "currentTimeMillis")
        .orShould()
        .callMethod(Instant.class, "now")
        .check(MAIN);
  }

  @Test
  void onlyTorchPackageDependsOnEngineInternals() {
    ArchRuleDefinition.noClasses()
        .that()
        .resideOutsideOfPackage("dev.freshet.learning.compute.torch")
        .should()
        .dependOnClassesThat()
        .resideInAPackage("ai.djl.pytorch..")
        .check(MAIN);
  }

  @Test
  void onlyTransferAndCpuClassesReadTensors() {
    ArchRuleDefinition.noClasses()
        .that()
        .haveNameNotMatching(".*\\.compute\\.(torch\\.(DeviceToHost|FeatureCache)|cpu\\..*)")
        .should()
        .accessTargetWhere(
            DescribedPredicate.describe(
                "a tensor is read",
                access ->
                    access.getTargetOwner().getSimpleName().endsWith("NDArray")
                        && access
                            .getName()
                            .matches("to\\w+(Array|Buffer)|get(Float|Long|Int|Boolean)")))
        .check(MAIN);
  }

  /**
   * The worker pool only schedules tasks with disjoint results, which {@code NetworkTest} checks.
   */
  @Test
  void learnerUsesNoClockThreadOrUnseededRandomness() {
    ArchRuleDefinition.noClasses()
        .that()
        .resideInAPackage("dev.freshet.learning..")
        .and()
        .haveNameNotMatching(".*\\.compute\\.cpu\\.WorkerPool.*")
        .should()
        .callMethod(System.class, "nanoTime")
        .orShould()
        .callMethod(System.class, "currentTimeMillis")
        .orShould()
        .callMethod(Math.class, "random")
        .orShould()
        .callConstructor(SplittableRandom.class)
        .orShould()
        .dependOnClassesThat()
        .belongToAnyOf(Thread.class, Random.class, Clock.class, Instant.class)
        .orShould()
        .dependOnClassesThat()
        .resideInAPackage("java.util.concurrent..")
        .check(MAIN);
  }
}
