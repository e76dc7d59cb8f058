/* The DMG's registers and video memory. */

__sfr __at(0x0F) IF;
__sfr __at(0x40) LCDC;
__sfr __at(0x42) SCY;
__sfr __at(0x43) SCX;
__sfr __at(0x47) BGP;
__sfr __at(0x48) OBP0;
__sfr __at(0x4A) WY;
__sfr __at(0x4B) WX;
__sfr __at(0x26) NR52;
__sfr __at(0xFF) IE;

#define LCD_ON 0x80
#define LCD_WINDOW_AT_9C00 0x40
#define LCD_WINDOW 0x20
#define LCD_TALL_SPRITES 0x04
#define LCD_SPRITES 0x02
#define LCD_BACKGROUND 0x01
#define INTERRUPT_VBLANK 0x01
#define FLIP_X 0x20

/* Background tiles 0-127 are at 9000, and 128-255 at 8800. */
#define SPRITE_TILES ((u8 *)0x8000)
#define HIGH_TILES ((u8 *)0x8800)
#define LOW_TILES ((u8 *)0x9000)
#define BACKGROUND_MAP ((u8 *)0x9800)
#define WINDOW_MAP ((u8 *)0x9C00)
#define TILE_BYTES 16
#define MAP_COLUMNS 32
#define COLUMNS 20
#define ROWS 18
#define SCREEN_HEIGHT 144

/* The hardware's positions are offset from the screen's. */
#define SPRITE_LEFT 8
#define SPRITE_TOP 16
#define WINDOW_LEFT 7

typedef struct {
    u8 y, x, tile, flags;
} Sprite;
#define shadow_oam ((Sprite *)0xC000)

#define PAD_A 0x01
#define PAD_B 0x02
#define PAD_START 0x08
#define PAD_RIGHT 0x10
#define PAD_LEFT 0x20
#define PAD_UP 0x40
#define PAD_DOWN 0x80
#define PAD_DIRECTIONS 0xF0
