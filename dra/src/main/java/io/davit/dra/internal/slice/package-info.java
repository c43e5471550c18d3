/** Publishes the devices as ResourceSlices. Not API. */
@NullMarked
package io.davit.dra.internal.slice;

import org.jspecify.annotations.NullMarked;
