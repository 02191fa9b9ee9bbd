package dev.freshet.learning.compute.gemm;

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;

/**
 * Decides whether this JVM runs {@link VectorGemm}. The decision depends on the processor and the
 * JVM's options and never on timing, so runs stay reproducible.
 */
final class VectorSupport {
  private static final String MODULE_NAME = "jdk.incubator.vector";
  private static final String LOADER_PACKAGE = "jdk.internal.module";

  /** AVX2's width. Narrower x86 vectors lack FMA, and NEON needs larger tiles than the kernels'. */
  private static final int MIN_LANE_COUNT = 8;

  /** AVX-512's width, at which a panel is {@link Gemm#LOAD_ALIGNMENT} columns wide. */
  private static final int MAX_LANE_COUNT = 16;

  private static final boolean IS_USABLE =
      !Boolean.getBoolean("freshet.vector.disabled")
          && hasOptimizingCompiler()
          && loadModule()
          && VectorKernels.LANE_COUNT >= MIN_LANE_COUNT
          && VectorKernels.LANE_COUNT <= MAX_LANE_COUNT;

  private VectorSupport() {}

  static boolean isUsable() {
    return IS_USABLE;
  }

  /** Only HotSpot's C2 compiles vector operations to vector instructions. */
  private static boolean hasOptimizingCompiler() {
    if (!System.getProperty("java.vm.name").contains("Server VM")) {
      return false;
    }
    HotSpotDiagnosticMXBean vm = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
    return vm.getVMOption("UseCompiler").getValue().equals("true")
        && vm.getVMOption("TieredStopAtLevel").getValue().equals("4");
  }

  /**
   * Returns whether the module is loaded. The {@code freshet} command opens the JDK's module loader
   * instead of passing {@code --add-modules}, which would print a warning and disable the AOT
   * cache's module graph for every command.
   */
  private static boolean loadModule() {
    if (ModuleLayer.boot().findModule(MODULE_NAME).isPresent()) {
      return true;
    }
    if (!Object.class.getModule().isOpen(LOADER_PACKAGE, VectorSupport.class.getModule())) {
      return false;
    }
    try {
      Class.forName(LOADER_PACKAGE + ".Modules")
          .getMethod("loadModule", String.class)
          .invoke(null, MODULE_NAME);
      return true;
    } catch (ReflectiveOperationException e) {
      // A linked runtime image may omit the module.
      return false;
    }
  }
}
