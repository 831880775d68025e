#include "views/qt/gl_renderer.h"

#include <QImage>
#include <cmath>
#include <cstddef>

namespace weft {
namespace {

constexpr const char* kVertexShader = R"(
attribute highp vec2 position;
attribute highp vec2 uv;
attribute lowp vec4 color;
uniform highp vec2 size;
varying highp vec2 fontAt;
varying lowp vec4 tint;
void main() {
  fontAt = uv;
  tint = color;
  gl_Position = vec4((position / size * 2.0 - 1.0) * vec2(1.0, -1.0), 0.0, 1.0);
})";

constexpr const char* kFragmentShader = R"(
uniform sampler2D font;
varying highp vec2 fontAt;
varying lowp vec4 tint;
void main() { gl_FragColor = tint * texture2D(font, fontAt); })";

QImage imageOf(ImFontAtlas& atlas) {
  unsigned char* pixels = nullptr;
  int width = 0, height = 0;
  atlas.GetTexDataAsRGBA32(&pixels, &width, &height);
  return {pixels, width, height, QImage::Format_RGBA8888};
}

}  // namespace

GlRenderer::GlRenderer(ImFontAtlas& atlas) : font_(imageOf(atlas), QOpenGLTexture::DontGenerateMipMaps) {
  initializeOpenGLFunctions();
  font_.setMinMagFilters(QOpenGLTexture::Linear, QOpenGLTexture::Linear);
  program_.addShaderFromSourceCode(QOpenGLShader::Vertex, kVertexShader);
  program_.addShaderFromSourceCode(QOpenGLShader::Fragment, kFragmentShader);
  program_.link();
  array_.create();
  for (QOpenGLBuffer* buffer : {&vertices_, &indices_}) {
    buffer->create();
    buffer->setUsagePattern(QOpenGLBuffer::StreamDraw);
  }
}

void GlRenderer::render(const ImDrawData& data) {
  const QOpenGLVertexArrayObject::Binder binder(&array_);
  program_.bind();
  program_.setUniformValue("size", data.DisplaySize.x, data.DisplaySize.y);
  for (const char* name : {"position", "uv", "color"}) program_.enableAttributeArray(name);
  font_.bind();
  vertices_.bind();
  indices_.bind();
  glEnable(GL_BLEND);
  glBlendFuncSeparate(GL_SRC_ALPHA, GL_ONE_MINUS_SRC_ALPHA, GL_ONE, GL_ONE_MINUS_SRC_ALPHA);
  glEnable(GL_SCISSOR_TEST);
  for (int i = 0; i < data.CmdListsCount; ++i) drawList(*data.CmdLists[i], data);
  glDisable(GL_SCISSOR_TEST);
  // QPainter may draw next.
  vertices_.release();
  indices_.release();
  program_.release();
}

void GlRenderer::drawList(const ImDrawList& list, const ImDrawData& data) {
  static_assert(sizeof(ImDrawIdx) == sizeof(GLushort));
  vertices_.allocate(list.VtxBuffer.Data, list.VtxBuffer.size_in_bytes());
  indices_.allocate(list.IdxBuffer.Data, list.IdxBuffer.size_in_bytes());
  const auto pixels = [&](float logical) {
    return static_cast<GLint>(std::lround(logical * data.FramebufferScale.x));
  };
  for (const ImDrawCmd& command : list.CmdBuffer) {
    // Moving the attributes stands in for a base vertex, which these versions of OpenGL lack.
    const auto point = [&](const char* name, GLenum type, std::size_t member, int count) {
      const auto offset = static_cast<int>(command.VtxOffset * sizeof(ImDrawVert) + member);
      program_.setAttributeBuffer(name, type, offset, count, sizeof(ImDrawVert));
    };
    point("position", GL_FLOAT, offsetof(ImDrawVert, pos), 2);
    point("uv", GL_FLOAT, offsetof(ImDrawVert, uv), 2);
    point("color", GL_UNSIGNED_BYTE, offsetof(ImDrawVert, col), 4);
    const ImVec4 clip = command.ClipRect;
    glScissor(pixels(clip.x), pixels(data.DisplaySize.y - clip.w), pixels(clip.z - clip.x),
              pixels(clip.w - clip.y));
    const auto* firstIndex = reinterpret_cast<const void*>(command.IdxOffset * sizeof(ImDrawIdx));
    glDrawElements(GL_TRIANGLES, static_cast<GLsizei>(command.ElemCount), GL_UNSIGNED_SHORT, firstIndex);
  }
}

}  // namespace weft
