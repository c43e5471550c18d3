/** A driver's list of devices, and their health. Not API. */
@NullMarked
package io.davit.dra.internal.device;

import org.jspecify.annotations.NullMarked;
