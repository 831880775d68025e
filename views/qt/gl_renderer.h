#pragma once
#include <imgui.h>

#include <QOpenGLBuffer>
#include <QOpenGLFunctions>
#include <QOpenGLShaderProgram>
#include <QOpenGLTexture>
#include <QOpenGLVertexArrayObject>

namespace weft {

/// Draws Dear ImGui's triangles with OpenGL 2.1 or OpenGL ES 2. Its context must be current whenever it is
/// made, used or destroyed.
class GlRenderer : private QOpenGLFunctions {
public:
  explicit GlRenderer(ImFontAtlas& atlas);
  void render(const ImDrawData& data);

private:
  void drawList(const ImDrawList& list, const ImDrawData& data);

  QOpenGLShaderProgram program_;
  QOpenGLVertexArrayObject array_;
  QOpenGLBuffer vertices_{QOpenGLBuffer::VertexBuffer}, indices_{QOpenGLBuffer::IndexBuffer};
  QOpenGLTexture font_;
};

}  // namespace weft
