/** NRI plugins of a container runtime. */
@NullMarked
package io.davit.nri;

import org.jspecify.annotations.NullMarked;
