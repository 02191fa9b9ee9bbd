package dev.freshet.environments;

import dev.freshet.schemas.Spaces;
import java.util.Map;
import java.util.OptionalDouble;
import org.jspecify.annotations.Nullable;

/** Forwards everything except {@code reset} and {@code step} to another environment. */
abstract class EnvironmentWrapper implements Environment {
  final Environment delegate;

  EnvironmentWrapper(Environment delegate) {
    this.delegate = delegate;
  }

  @Override
  public Spaces spaces() {
    return delegate.spaces();
  }

  @Override
  public int @Nullable [] getAllowedActions() {
    return delegate.getAllowedActions();
  }

  @Override
  public OptionalDouble getEpisodeReturn() {
    return delegate.getEpisodeReturn();
  }

  @Override
  public Map<String, ?> getEpisodeInfo() {
    return delegate.getEpisodeInfo();
  }

  @Override
  public void close() {
    delegate.close();
  }
}
