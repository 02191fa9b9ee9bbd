package dev.freshet.schemas.util;

import java.util.LinkedHashMap;
import java.util.Map;

/**
 * A map that evicts its least recently used entry when it exceeds its capacity. Iteration starts at
 * the least recently used entry.
 */
public final class LruMap<K, V> extends LinkedHashMap<K, V> {
  private static final long serialVersionUID = 1L;

  private final int capacity;

  public LruMap(int capacity) {
    super(16, 0.75f, true);
    this.capacity = capacity;
  }

  @Override
  protected boolean removeEldestEntry(Map.Entry<K, V> eldest) {
    return size() > capacity;
  }
}
