/**
 * Fakes, on real sockets, for testing plugins and agents. Begin with {@code FakeKubelet} for device
 * plugins and DRA drivers, and {@link io.davit.testkit.FakeKatalyst} for the other kinds.
 */
@NullMarked
package io.davit.testkit;

import org.jspecify.annotations.NullMarked;
