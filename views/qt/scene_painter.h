#pragma once
#include <QColor>

#include "views/scene/scene.h"

class QPainter;

namespace weft {

QColor qtColorOf(Ink ink, Theme theme);

/// Paints over what is there, with the scene's top left at the painter's origin.
void paintScene(QPainter& painter, const Scene& scene, Theme theme);

}  // namespace weft
