/** Not API. */
@NullMarked
package io.davit.deviceplugin.internal;

import org.jspecify.annotations.NullMarked;
