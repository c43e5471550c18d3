/** Facts about this machine: topology, usage and devices. */
@NullMarked
package io.davit.node;

import org.jspecify.annotations.NullMarked;
