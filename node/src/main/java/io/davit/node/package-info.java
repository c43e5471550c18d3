/**
 * Facts about this machine: its topology, what it and its pods use, and its PCI and USB devices.
 * Begin with {@link io.davit.node.Machine}. The records here gain components over time, so their
 * constructors are not API.
 */
@NullMarked
package io.davit.node;

import org.jspecify.annotations.NullMarked;
