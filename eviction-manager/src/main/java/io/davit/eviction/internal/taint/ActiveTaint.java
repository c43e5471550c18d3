package io.davit.eviction.internal.taint;

/**
 * A taint under Katalyst's prefix that is in force.
 *
 * @param type {@code node} or {@code cnr}
 */
public record ActiveTaint(String type, String key, String effect) {}
